# Sourced by the other scripts. `prepare_venv [EXTRA]` makes .venv and installs the project in it,
# again whenever pyproject.toml changes.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

prepare_venv() {
    local stamp=$venv/installed-${1:-base} wanted
    wanted="$root $(cksum <"$root/pyproject.toml")"
    [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
    (
        flock 9
        echo "Installing simsched in $venv" >&2
        [[ -x $venv/bin/pip ]] || "${PYTHON:-python3}" -m venv "$venv"
        "$venv/bin/python" -m pip install --quiet --editable "$root${1:+[$1]}" >&2
        "$venv/bin/python" -m compileall -q "$root/scheduler" >&2  # as a wheel's install would
        echo "$wanted" | tee "$venv/installed-base" >"$stamp"
    ) 9>"$venv.lock"
}
