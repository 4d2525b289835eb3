"""A call of ours and a peer's on the host, timed in turns."""

from typing import Any, NamedTuple

from benchmarks.kernels.host_reduce import Call, race


class Case(NamedTuple):
    peer: str
    name: str
    ours: Call
    theirs: Call


def time_case(case: Case) -> dict[str, Any]:
    theirs, ours = race([case.theirs, case.ours])
    print(f"{case.name:28}{ours * 1e3:9.2f} ms{theirs / ours:7.2f}x {case.peer}", flush=True)
    return {
        "peer": case.peer,
        "case": case.name,
        "ms": round(ours * 1e3, 3),
        "speed": round(theirs / ours, 3),
    }


def speeds_over(peer: str, rows: list[dict[str, Any]]) -> dict[str, float]:
    return {row["case"]: row["speed"] for row in rows if row["peer"] == peer}
