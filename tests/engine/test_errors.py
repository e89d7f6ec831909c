import io
import pickle

import pytest

import graphexport as gx


def error_of(call, *arguments, **options):
    with pytest.raises(gx.GraphExportError) as caught:
        call(*arguments, **options)
    return caught.value


def test_an_export_error_has_its_path_as_data():
    error = error_of(gx.dumps, [{(1, 2): {"logo": open}}])
    assert (error.path, error.position) == ((0, (1, 2), "logo"), None)
    assert str(error).startswith("at [0][<tuple>].logo: cannot export")


def test_an_error_keeps_its_place_through_pickle():
    error = error_of(gx.dumps, {"tags": {open}})
    copy = pickle.loads(pickle.dumps(error))
    assert (copy.path, str(copy)) == (error.path, str(error))


def test_damage_has_an_offset_and_a_hint():
    file = io.BytesIO()
    with gx.open(file, "w") as out:
        out.write({"a": 1})
    error = error_of(gx.loads, file.getvalue()[:-3])
    assert 0 < error.offset < len(file.getvalue()) and "partial=True" in error.hint
    assert str(error) == f"at byte {error.offset}: {error.reason}; {error.hint}"


@pytest.mark.parametrize("as_given", [list, iter])
def test_write_all_hands_each_bad_item_to_on_error(as_given):
    file, errors = io.BytesIO(), []
    items = [{"id": 0}, {"id": 1, "logo": open}, {"id": 2}, {"no": "key"}, {"id": 4}]
    with gx.open(file, "w", key="id") as out:
        out.write({"id": -1})
        out.write_all(as_given(items), on_error=errors.append)
    assert [(error.position, error.path) for error in errors] == [(1, ("logo",)), (3, None)]
    assert [item["id"] for item in gx.loads(file.getvalue())] == [-1, 0, 2, 4]


def test_write_all_raises_with_the_position_in_that_call():
    with gx.open(io.BytesIO(), "w") as out:
        out.write_all([1, 2, 3])
        error = error_of(out.write_all, [{}, {"logo": open}])
    assert (error.position, error.path) == (1, ("logo",))
    assert str(error).startswith("at [1].logo: ")


def test_a_hook_s_own_error_is_the_cause():
    class Refusal(gx.ExportError):
        def __init__(self, code, text):
            super().__init__(f"{code} {text}")

    class Thing:
        pass

    def refuse(thing):
        raise Refusal(7, "no")

    gx.register(Thing, encode=refuse, decode=refuse)
    error = error_of(gx.dumps, {"thing": Thing()})
    assert (type(error), type(error.__cause__)) == (gx.ExportError, Refusal)
    assert str(error) == "at thing: 7 no"
