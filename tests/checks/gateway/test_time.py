import itertools

import pytest

from tests.checks.gateway.gateway_logs import ANSWERED, invalid, payload, record, rows, scan, write


def rejections(tmp_path, gaps, start=0, between=ANSWERED):
    times = itertools.accumulate(gaps, initial=start)
    return write(tmp_path / "log", "".join(record(time, invalid("x")) + between for time in times))


@pytest.mark.parametrize("start", [0, 86_000])
def test_equal_pauses_are_measured(tmp_path, start):
    (finding,) = scan(rejections(tmp_path, [120] * 15, start), budget=1800).findings
    assert (finding.details["seconds_lost"], finding.details["time_basis"]) == (1800, "pauses")
    assert "100% of the 1,800 s budget" in finding.evidence
    assert "estimate" not in finding.evidence.lower()


def test_retries_and_breaks_are_left_out(tmp_path):
    (finding,) = scan(rejections(tmp_path, [1, 121, 1, 124, 5000, 1, 120], between="")).findings
    assert finding.details["seconds_lost"] == 365


@pytest.mark.parametrize(
    ("gaps", "between"),
    [([1, 2, 1], ""), ([30, 200, 75], ""), ([120] * 3, ANSWERED * 5)],
    ids=["quick", "uneven", "busy"],
)
def test_without_a_stall_the_time_is_an_estimate(tmp_path, gaps, between):
    (finding,) = scan(rejections(tmp_path, gaps, between=between), budget=960).findings
    assert "seconds_lost" not in finding.details
    assert (finding.details["seconds_lost_estimate"], finding.details["time_basis"]) == (480, "estimate")
    assert "Estimate" in finding.evidence
    assert "50% of the 960 s budget" in finding.evidence


def test_a_pause_ends_when_the_next_request_starts(tmp_path):
    items = []
    for start in (0, 150, 400):
        items += [payload("x", start, 0, invalid("x")), payload("m", start + 120, 20)]
    assert scan(rows(tmp_path / "log", *items)).findings[0].details["seconds_lost"] == 360


def test_two_logs_of_one_run_lose_the_time_once(tmp_path):
    payloads = rows(tmp_path / "p", *(payload("x", at - 120, 120, invalid("x")) for at in (120, 240, 360)))
    (finding,) = scan(rejections(tmp_path, [120, 120], start=120), payloads).findings
    assert (finding.details["requests"], finding.details["seconds_lost"]) == (3, 360)


@pytest.mark.parametrize(
    "fields",
    [
        {"duration_ms": 90_500},
        {"latency": "1m30.5s"},
        {"seconds": "90.5"},
        {"start_time": "2026-03-01T10:00:00+01:00", "end_time": "2026-03-01T09:01:30.500Z"},
        {"startTime": 1_790_000_000_000, "endTime": 1_790_000_090_500},
    ],
)
def test_durations_in_their_units(tmp_path, fields):
    row = {"model": "x", "error": "no route", **fields}
    (finding,) = scan(rows(tmp_path / "log", row, row)).findings
    assert (finding.details["seconds_lost"], finding.details["time_basis"]) == (181, "durations")


def test_an_answer_beside_the_rejection_does_not_hide_the_stall(tmp_path):
    items = []
    for start in range(0, 600, 120):
        items += [payload("x", start, 0, invalid("x")), payload("m", start + 1, 2)]
    details = scan(rows(tmp_path / "log", *items)).findings[0].details
    assert (details["seconds_lost"], details["time_basis"]) == (4 * 117, "pauses")
