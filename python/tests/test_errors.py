import pickle

import pytest

from viceroy import _errors
from viceroy._errors import translating
from viceroy._jvm import java_class


def failure(kind, reason="why"):
    kinds = java_class("io.viceroy.wire.ViceroyException$Kind")
    return java_class("io.viceroy.wire.ViceroyException")(kinds.valueOf(kind), reason)


@translating
def throw(exception):
    raise exception


def test_each_kind_has_a_class_of_its_own():
    kinds = [kind.name() for kind in java_class("io.viceroy.wire.ViceroyException$Kind").values()]
    classes = {type(_errors.translated(failure(kind))) for kind in kinds}
    assert len(classes) == len(kinds)
    assert _errors.Error not in classes


@pytest.mark.parametrize("error_class", [_errors.Error, *_errors.BY_KIND.values()])
def test_an_error_pickles_with_its_details(error_class):
    part = _errors.NotFoundError("gone", name="part")
    error = error_class("why", peer="host:1", name="table", outcome_unknown=True, failed_parts={3: part})
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy)) == (error_class, "why")
    assert (copy.peer, copy.name, copy.outcome_unknown) == ("host:1", "table", True)
    assert copy.failed_parts[3].name == "part"


def test_a_translated_error_hides_the_java_exception():
    with pytest.raises(TimeoutError, match=r"^too slow$") as raised:
        throw(java_class("java.util.concurrent.CompletionException")(failure("TIMEOUT", "too slow")))
    assert isinstance(raised.value, _errors.Error)
    assert raised.value.__context__ is None
    assert raised.value.__cause__ is None


def test_a_bad_argument_is_a_misuse():
    with pytest.raises(_errors.MisuseError, match="seven"):
        translating(java_class("java.lang.Integer").parseInt)("seven")


def test_an_unexpected_exception_keeps_its_stack_as_text():
    with pytest.raises(_errors.Error, match=r"(?s)NoSuchElementException.*Optional\.get"):
        translating(java_class("java.util.Optional").empty().get)()


def test_pythons_own_exceptions_pass():
    with pytest.raises(KeyError):
        throw(KeyError())
