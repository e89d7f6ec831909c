"""Dates and times as single integers, which delta-code well and need no calendar arithmetic.

Every month counts as 31 days, and 2000-01-01 is day 0.
"""

import datetime as dt
from typing import Any

import cython
from cython.cimports.cpython import datetime as capi

from graphexport.model.record import Record, RecordZone

capi.import_datetime()

MICROSECONDS_A_DAY = cython.declare(cython.longlong, 86_400_000_000)
EPOCH_DAY = cython.declare(cython.longlong, 2000 * 12 * 31)
LAST_DAY = cython.declare(cython.longlong, 10_000 * 12 * 31)


def date_parts(value: Any) -> tuple[Any, ...]:
    return (_day_number(value),)


def build_date(number: cython.longlong) -> Any:
    day: cython.longlong = _day_from_year_zero(number)
    return capi.date_new(day // 372, day // 31 % 12 + 1, day % 31 + 1)


def datetime_parts(value: Any) -> tuple[Any, ...]:
    ticks: cython.longlong = _day_number(value) * MICROSECONDS_A_DAY + _ticks(
        capi.datetime_hour(value),
        capi.datetime_minute(value),
        capi.datetime_second(value),
        capi.datetime_microsecond(value),
    )
    return _with_zone(ticks, capi.datetime_tzinfo(value), capi.datetime_fold(value))


def build_datetime(ticks: cython.longlong, zone: Any = None, fold: cython.int = 0) -> Any:
    time: cython.longlong = ticks % MICROSECONDS_A_DAY
    day: cython.longlong = _day_from_year_zero(ticks // MICROSECONDS_A_DAY - (time < 0))
    time += MICROSECONDS_A_DAY if time < 0 else 0
    second: cython.int = time // 1_000_000
    return capi.datetime_new(
        day // 372,
        day // 31 % 12 + 1,
        day % 31 + 1,
        second // 3600,
        second // 60 % 60,
        second % 60,
        time % 1_000_000,
        _as_zone(zone),
        fold,
    )


def time_parts(value: Any) -> tuple[Any, ...]:
    ticks = _ticks(value.hour, value.minute, value.second, value.microsecond)
    return _with_zone(ticks, value.tzinfo, value.fold)


def build_time(ticks: Any, zone: Any = None, fold: Any = 0) -> Any:
    second, microsecond = divmod(ticks, 1_000_000)
    zone = _as_zone(zone)
    return dt.time(second // 3600, second // 60 % 60, second % 60, microsecond, zone, fold=fold)


@cython.cfunc
def _day_number(value: Any) -> cython.longlong:
    months: cython.longlong = capi.date_year(value) * 12 + capi.date_month(value) - 1
    return months * 31 + capi.date_day(value) - 1 - EPOCH_DAY


@cython.cfunc
def _day_from_year_zero(number: cython.longlong) -> cython.longlong:
    if not -EPOCH_DAY <= number < LAST_DAY - EPOCH_DAY:
        raise ValueError("the year is out of range")
    return number + EPOCH_DAY


@cython.cfunc
def _ticks(
    hour: cython.longlong, minute: cython.int, second: cython.int, microsecond: cython.int
) -> cython.longlong:
    return ((hour * 60 + minute) * 60 + second) * 1_000_000 + microsecond


@cython.cfunc
def _with_zone(ticks: cython.longlong, zone: Any, fold: cython.int) -> tuple[Any, ...]:
    if zone is not None and type(zone) is RecordZone:
        zone = zone.record
    if fold:
        return (ticks, zone, fold)
    return (ticks,) if zone is None else (ticks, zone)


@cython.cfunc
def _as_zone(zone: Any) -> Any:
    return RecordZone(zone) if zone is not None and type(zone) is Record else zone
