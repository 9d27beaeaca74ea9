"""Splitting a file of JSON into messages, whatever its layout."""

import json
import random

import pytest

from ingest.files import json_files
from tests.ingest.helpers import checked
from tests.support.events import follow
from tests.support.platforms import json_lines

LAYOUTS = {
    "array": json.dumps,
    "indented array": lambda values: json.dumps(values, indent=2),
    "indented values": lambda values: "".join(json.dumps(value, indent=1) for value in values),
    "element a line": lambda values: "[\n" + ",\n".join(map(json.dumps, values)) + "\n]",
    "array a line": lambda values: json_lines(*(values[at : at + 3] for at in range(0, len(values), 3))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(3))
def test_any_layout_of_json_is_split_into_the_values_that_were_written(layout, seed):
    rng = random.Random(seed)

    def value(depth):
        text = "".join(rng.choices('a{}[]"\\,\n é', k=rng.randrange(8)))
        return {text: [value(depth - 1) for _ in range(rng.randrange(3))] if depth else text}

    values = [value(3) for _ in range(20)]
    text, size = LAYOUTS[layout](values).encode(), rng.randrange(1, 200)
    found = list(json_files.choose_splitter(text, "file")(text[at : at + size] for at in range(0, len(text), size)))
    assert [json.loads(value) for messages in found for value in messages.values] == values
    for messages in found:
        for value, line in zip(messages.values, messages.lines, strict=True):
            assert value.splitlines()[0] in text.splitlines()[line - 1]


@pytest.mark.parametrize(
    ("layout", "line"), [("element a line", 3), ("indented array", 9), ("indented values", 3), ("array a line", 1)]
)
def test_a_line_cut_short_spoils_only_its_own_value(save, layout, line):
    lines = LAYOUTS[layout]([follow(f"u{number}", "x") for number in range(9)]).split("\n")
    lines[line - 1] = lines[line - 1][:-3]
    found = checked(save("file", "\n".join(lines)))
    assert sum(len(batch.follows) for batch in found) == (6 if layout == "array a line" else 8)
    assert sum(len(batch.rejects) for batch in found) == 1


@pytest.mark.parametrize("cut", ["{", '{"urls": [', '{"type": "fol', 'low"}'])
def test_a_first_line_cut_short_is_rejected_alone(save, cut):
    (found,) = checked(save("file", f"{cut}\n" + json_lines(follow("a", "b"), follow("b", "c"))))
    assert (len(found.follows), [reject.position for reject in found.rejects]) == (2, [1])
