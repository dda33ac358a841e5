import pytest

from profiles.documents import Document, DocumentError


@pytest.mark.parametrize("line", ["{} = 1", "[{}]", "[[{}]]", "x = {{ {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", ' "a\\"." ', "'a'"])
def test_a_key_of_very_many_parts_is_refused_before_it_is_parsed(line, part):
    assert Document("plant", line.format(".".join([part] * 32))).table()
    with pytest.raises(DocumentError, match="key on line 2 has more than the limit of 32"):
        Document("plant", "\n" + line.format(".".join([part] * 42_000))).table()


def test_many_dots_are_no_long_key():
    assert Document("plant", f"# {'.' * 99}\nx = [{'1.5, ' * 99}]\ny = '{'It is so. ' * 99}'").table()


def test_very_many_dotted_keys_are_refused():
    with pytest.raises(DocumentError, match="limit of 500000 dotted parts"):
        Document("plant", "".join(f"k{n}{'.a' * 30} = 1\n" for n in range(17_000))).table()
