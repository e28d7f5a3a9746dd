import numpy as np
import pytest

from tests.support import BANDS
from tfspectral import InputError
from tfspectral.inference.indices import parse_formula

RAMP = (BANDS / 1000).astype(np.float32)[None, None]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("PRI", (0.531 - 0.57) / (0.531 + 0.57)),
        ("-r402.5 ^ 2 + max(R700, 1)", 1 - 0.4025**2),
        ("1 / (R500 - R500)", np.nan),
        ("9**9**9**9", np.nan),
    ],
)
def test_formulas(formula, expected):
    np.testing.assert_allclose(parse_formula(formula, BANDS)(RAMP), [[expected]], rtol=1e-4)


@pytest.mark.parametrize(
    "formula",
    ["__import__('os')", "R500.real", "[R500]", "R500 +", "lambda: 1", "'a'", "(" * 400 + ")" * 400, "log(R500, R600)"],
)
def test_anything_else_is_refused(formula):
    with pytest.raises(InputError, match="not allowed|cannot be parsed"):
        parse_formula(formula, BANDS)


def test_a_wavelength_that_the_cube_lacks_is_refused():
    with pytest.raises(InputError, match="lacks 800 nm"):
        parse_formula("ndvi", BANDS)
