import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tfspectral import InputError
from tfspectral.io.grids import _abridged_grid, _grid, find_grid


def outcome(read, lines):
    try:
        grid = read(lines)
    except InputError as error:
        return str(error)
    return grid.values, grid.names, grid.lines


@settings(max_examples=400)
@given(
    st.sampled_from([";", "\t", " ", "  ", ", ", ",", "|"]),
    st.sampled_from(".,"),
    st.sampled_from(["{:.3f}", "{:.1f}", "{:.0f}", "{:.4E}", "{:,.2f}", "{:.2f}%", "{:g}"]),
    st.sampled_from([[], ["Title", "nm;R"], ["1 2", "3 4", "5 6", "Begin"], ["# note", ""]]),
    st.sampled_from([[], ["End"], ["", "1", "2"]]),
    st.sampled_from([None, "", "-", "1-2", "e", "nan", "1.2.3", "1,234", "1e999", "1_0"]),
    st.integers(0, 59),
    st.sampled_from([1, 50, 5000]),
)
def test_the_quick_way_agrees_with_the_rule(separator, mark, form, above, below, odd_cell, odd_row, level):
    values = level * np.random.default_rng(odd_row).uniform(-0.1, 1, 60)
    rows = [[f"{700 + 7.25 * number:.3f}", form.format(value)] for number, value in enumerate(values)]
    rows = [[cell.translate(str.maketrans(".,", ",.")) if mark == "," else cell for cell in row] for row in rows]
    if odd_cell is not None:
        rows[odd_row][1] = odd_cell
    lines = [*above, *map(separator.join, rows), *below]
    np.testing.assert_equal(outcome(find_grid, lines), outcome(_grid, lines))


def test_a_plain_export_takes_the_quick_way():
    grid = _abridged_grid(["nm;counts", *(f"{400 + row},5;{row},25" for row in range(300)), "End"])
    np.testing.assert_array_equal(grid.values, np.arange(300)[:, None] + [400.5, 0.25])
    assert (grid.names, grid.lines[0], grid.lines[-1]) == (["nm", "counts"], 2, 301)
