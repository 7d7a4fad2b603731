// A table of jobs or tasks, which can be sorted and searched, beside the chosen row's story.

const ROWS_A_PAGE = 10;
const IN_NATURAL_ORDER = new Intl.Collator("en", { numeric: true });

// Texts are only ever set as text, so that nothing in them can be taken for markup.
function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

class Listing {
  constructor(source, section, timeline) {
    Object.assign(this, source, { section, timeline, isDescending: true, page: 0 });
    this.find = (selector) => section.querySelector(selector);
    this.find("h2").textContent = `${this.noun[0].toUpperCase()}${this.noun.slice(1)}s`;
    this.find(".note").textContent = this.note;
    this.search = this.find("input");
    this.search.ariaLabel = `Search the ${this.noun}s`;
    this.search.oninput = () => this.filter();
    this.search.onkeydown = ({ key }) => key === "Enter" && this.chooseFirst();
    for (const button of section.querySelectorAll("[data-page]")) {
      button.onclick = () => this.turnTo(this.page + +button.dataset.page);
    }
    for (const button of section.querySelectorAll("[data-show]")) {
      button.onclick = () => timeline.showChosen(button.dataset.show);
    }
    this.find(".story").hidden = !this.stories;
    this.find("thead")
      .insertRow()
      .append(...this.fields.map((field) => this.heading(field)));
    this.sortBy(source.sortedBy, true);
  }

  field(name) {
    return this.fields.find((field) => field.name === name);
  }

  cells(row) {
    return this.fields.map(({ name, format, values }) => [name, inWords(values[row], format)]);
  }

  heading({ name, format }) {
    const cell = element("th", "", format === "text" ? "" : "figure");
    const startsDescending = !["text", "moment"].includes(format);
    cell.appendChild(element("button", name)).onclick = () => {
      this.sortBy(name, name === this.column ? !this.isDescending : startsDescending);
    };
    return cell;
  }

  // Rows with no value come last, either way.
  sortBy(name, isDescending) {
    Object.assign(this, { column: name, isDescending });
    const { values, format } = this.field(name);
    const sign = isDescending ? -1 : 1;
    const byText = (a, b) => sign * IN_NATURAL_ORDER.compare(values[a], values[b]);
    const byNumber = (a, b) =>
      Number.isNaN(values[a]) - Number.isNaN(values[b]) || sign * (values[a] - values[b]) || 0;
    this.sorted = Array.from(values, (_, row) => row).sort(format === "text" ? byText : byNumber);
    this.section.querySelectorAll("th").forEach((cell, n) => {
      cell.ariaSort =
        this.fields[n].name !== name ? null : isDescending ? "descending" : "ascending";
    });
    this.filter();
  }

  // A row must have every word. One whose id is the whole search comes first.
  filter() {
    const query = this.search.value.trim().toLowerCase();
    this.shown = this.sorted;
    if (query) {
      const columns = this.fields
        .filter(({ format }) => format === "text")
        .map(({ values }) => values);
      this.texts ??= columns[0].map((_, row) =>
        columns
          .map((values) => values[row])
          .join(" ")
          .toLowerCase(),
      );
      const words = query.split(/\s+/);
      const found = this.sorted.filter((row) =>
        words.every((word) => this.texts[row].includes(word)),
      );
      const ids = this.keys.map((name) => this.field(name).values);
      const isExact = (row) => ids.some((values) => values[row].toLowerCase() === query);
      this.shown = [...found.filter(isExact), ...found.filter((row) => !isExact(row))];
    }
    this.turnTo(0);
  }

  turnTo(page) {
    this.page = page;
    const [first, count] = [page * ROWS_A_PAGE, this.shown.length];
    const rows = this.shown.slice(first, first + ROWS_A_PAGE);
    this.find("tbody").replaceChildren(...rows.map((row) => this.line(row)));
    this.find("output").textContent = count
      ? `${plain(first + 1)} to ${plain(first + rows.length)} of ${plain(count)}`
      : "There are none.";
    this.find("[data-page='-1']").disabled = page === 0;
    this.find("[data-page='1']").disabled = first + rows.length >= count;
  }

  line(row) {
    const line = element("tr");
    line.append(
      ...this.cells(row).map(([, text], n) =>
        element("td", text, this.fields[n].format === "text" ? "" : "figure"),
      ),
    );
    Object.assign(line, { tabIndex: 0, ariaSelected: row === this.chosen });
    line.dataset.row = row;
    line.onclick = () => this.chooseAndShow(row);
    line.onkeydown = ({ key }) => key === "Enter" && line.click();
    return line;
  }

  choose(row) {
    this.chosen = row;
    for (const line of this.find("tbody").rows) line.ariaSelected = +line.dataset.row === row;
    const time = (role) => this.fields.find((field) => field.role === role)?.values[row];
    const start = time("since") + (time("wait") || 0);
    const keys = Object.fromEntries(this.keys.map((name) => [name, this.field(name).values[row]]));
    this.timeline.choose({ since: time("since"), start, end: start + (time("run") || 0) }, keys);
    const leftOut = `Its story is not in this page. Run: simsched explain DIR ${Object.values(keys).join("/")}`;
    const lines = (this.stories?.[row] || leftOut).split("\n");
    this.find(".lines").replaceChildren(
      ...lines.map((line) => element("p", line.trim(), line.startsWith(" ") ? "step" : "")),
    );
    this.find(".story footer").hidden = !this.timeline.chosen?.boxes.length;
  }

  chooseAndShow(row) {
    this.choose(row);
    this.timeline.showChosen("all");
  }

  chooseFirst() {
    if (this.shown.length) this.chooseAndShow(this.shown[0]);
  }

  // For a box that was clicked. The charts stay as they are.
  reveal(row) {
    if (row === undefined) return;
    if (!this.shown.includes(row)) this.lookFor("");
    this.turnTo(Math.floor(this.shown.indexOf(row) / ROWS_A_PAGE));
    this.choose(row);
  }

  lookFor(words) {
    this.search.value = words;
    this.sortBy(this.sortedBy, true);
  }
}
