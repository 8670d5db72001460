"""The files in faults/, which hold or fail an operation."""

import time
from pathlib import Path


def obey(operation: str) -> None:
    """Waits while hold-OPERATION exists, then fails if fail-OPERATION does.

    Each time a switch takes effect, its name is added to log/switches.
    """
    hold, fail = (Path("faults", f"{switch}-{operation}") for switch in ("hold", "fail"))
    if hold.exists():
        note(hold)
    while hold.exists():
        time.sleep(0.05)
    if fail.exists():
        note(fail)
        raise RuntimeError(f"injected {operation} failure")


def note(switch: Path) -> None:
    with Path("log/switches").open("a") as log:
        print(switch.name, file=log)
