"""The walk borrows references, and must never touch what has been freed since.

A fault here may pass unnoticed, except under `make sanitize`.
"""

import gc
import io

import pydantic
import pytest

import graphexport as gx
from tests.support.capped import capped


def with_own_key():
    """Nothing else holds its key, not even the tape, if an equal key came earlier."""
    return {"".join(["fresh", " key"]): 1}


def test_a_dict_is_freed_as_the_walk_leaves_it():
    @gx.register
    class Member:
        def __hash__(self):
            holder.clear()
            return 0

    def check():
        holder.append([{Member() for _ in range(20)}, with_own_key()])
        found = gx.loads(gx.dumps([with_own_key(), holder, b"pins"]))
        assert not holder
        assert found[1][0][1] == found[0] == with_own_key() and found[2] == b"pins"

    holder = []
    capped(check)


def test_an_unshared_item_is_freed_before_the_next():
    def check():
        file = io.BytesIO()
        with gx.open(file, "w") as out:
            for _ in range(2):
                out.write_all([with_own_key()], shared=False)
                out.write_all([b"pins"], shared=False)
        assert gx.loads(file.getvalue()) == [with_own_key(), b"pins"] * 2

    capped(check)


@pytest.mark.parametrize("threshold", range(1, 6))
def test_a_collection_changes_a_fields_set_mid_export(threshold):
    """What is remembered of one model's fields-set must not spoil that of the next."""

    def check():
        for collections in range(30):
            cls = pydantic.create_model("Pair", a=(int, 0), b=(int, 0), c=(int, 0))
            gx.dumps(cls())
            model, left = cls(a=1), iter(range(collections, -1000, -1))
            names, kept = model.model_fields_set, []

            def meddle(*_, names=names, left=left, kept=kept):
                kept.append([[] for _ in range(threshold)])
                if not next(left, 1):
                    names.add("b")

            gc.collect()
            gc.callbacks.append(meddle)
            gc.set_threshold(threshold)
            gx.dumps(model)
            gc.callbacks.clear()
            names.add("b")
            assert gx.loads(gx.dumps(model), [cls]).model_fields_set == {"a", "b"}

    capped(check, 30)
