"""What an audit reports."""

from dataclasses import dataclass, field

# Batsim writes six decimals, so two of its times can be off by a microsecond each.
TOLERANCE = 2.5e-6


@dataclass
class Audit:
    checked: str  # such as "1,000 jobs"
    faults: list[str] = field(default_factory=list)
