"""A class's own `__getstate__` decides what is stored, and its `__setstate__` gets that back."""

import dataclasses
import io
import threading
from typing import NamedTuple

import attrs
import pydantic
import pytest

import graphexport as gx


def without_password(self):
    return {"user": self.user, "password": ""}


@dataclasses.dataclass
class DataLogin:
    user: str
    password: str
    __getstate__ = without_password


@dataclasses.dataclass(slots=True)
class SlotsLogin:
    user: str
    password: str

    def __getstate__(self):
        return None, without_password(self)


@attrs.define(getstate_setstate=False)
class AttrsLogin:
    user: str
    password: str
    __getstate__ = without_password


class ModelLogin(pydantic.BaseModel):
    user: str
    password: str

    def __getstate__(self):
        return super().__getstate__() | {"__dict__": without_password(self)}


@gx.register
class PlainLogin:
    def __init__(self, user, password):
        self.user, self.password = user, password

    __getstate__ = without_password


@pytest.mark.parametrize("cls", [DataLogin, SlotsLogin, AttrsLogin, ModelLogin, PlainLogin])
def test_what_getstate_blanks_is_in_no_file(cls):
    login, file = cls(user="eve", password="hunter2"), io.BytesIO()
    with gx.open(file, "w", key="user", level=0) as out:
        out.write(login)
    for data in gx.dumps([login], 0), file.getvalue():
        assert b"hunter2" not in data
        [back] = gx.loads(data, types=[cls])
        assert (type(back), back.user, back.password) == (cls, "eve", "")
    assert login.password == "hunter2"


def test_a_scrapy_item_s_getstate_is_followed():
    scrapy = pytest.importorskip("scrapy")

    class Login(scrapy.Item):
        user, password = scrapy.Field(), scrapy.Field()

        def __getstate__(self):
            return {"_values": {"user": self["user"]}}

    data = gx.dumps(Login(user="eve", password="hunter2"), 0)
    assert b"hunter2" not in data and dict(gx.loads(data, types=[Login])) == {"user": "eve"}


@dataclasses.dataclass(eq=False)
class Account:
    name: str
    friends: list
    lock: object = dataclasses.field(default_factory=threading.Lock)

    def __getstate__(self):
        return {"name": self.name, "friends": self.friends}

    def __setstate__(self, state):
        vars(self).update(state, lock=threading.Lock())


def test_setstate_restores_what_getstate_dropped_even_in_a_cycle():
    ann, bob = Account("ann", []), Account("bob", [])
    ann.friends.append(bob)
    bob.friends.append(ann)
    data = gx.dumps(ann)
    for stored in data, gx.dumps(gx.loads(data, unknown="record")):
        back = gx.loads(stored, types=[Account])
        assert back.friends[0].friends[0] is back
        assert back.lock.acquire(blocking=False) and back.lock is not back.friends[0].lock


@dataclasses.dataclass
class Span:
    ends: list
    tags: set

    def __getstate__(self):
        return tuple(self.ends), [1, 2, 3, 4, 5, 6], self.tags

    def __setstate__(self, state):
        ends, scratch, tags = state
        scratch.clear()
        self.ends, self.tags = list(ends), set(tags)


def test_a_state_of_any_form_arrives_whole_and_may_be_changed():
    value = [Span([1, 2], {(1, 2.5)}), [1, 2, 3, 4, 5, 6]]
    data = gx.dumps(value)
    assert gx.loads(data, types=[Span]) == value
    assert gx.loads(gx.dumps(gx.loads(data, unknown="record")), types=[Span]) == value


def test_a_state_that_nothing_could_restore_is_refused():
    @dataclasses.dataclass
    class Odd:
        def __getstate__(self):
            return [1]

    with pytest.raises(gx.ExportError, match="give the class a __setstate__"):
        gx.dumps(Odd())


def test_a_class_that_reduces_itself_is_refused_with_advice_that_works():
    class Login(NamedTuple("Login", [("user", str), ("password", str)])):
        def __reduce__(self):
            return Login, (self.user, "")

    with pytest.raises(gx.ExportError, match=r"__reduce__.*encode="):
        gx.dumps(Login("eve", "hunter2"))
    gx.register(Login, encode=lambda login: login.user, decode=lambda user: Login(user, ""))
    assert gx.loads(gx.dumps(Login("eve", "hunter2"))) == ("eve", "")
