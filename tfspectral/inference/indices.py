"""Band formulas. They are parsed into a few arithmetic operations, and never run as code."""

import ast
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tfspectral.cube import TOLERANCE_NM, describe_bands, interpolation_matrix
from tfspectral.errors import InputError, naming

NAMED = {
    "pri": "(R531 - R570) / (R531 + R570)",
    "ari": "1 / R550 - 1 / R700",
    "cri": "1 / R510 - 1 / R550",
    "npci": "(R680 - R430) / (R680 + R430)",
    "ngrdi": "(R550 - R670) / (R550 + R670)",
    "vari": "(R550 - R670) / (R550 + R670 - R480)",
    "ndvi": "(R800 - R670) / (R800 + R670)",
}
MAX_LENGTH = 1000
_OPERATORS: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, Any] = {
    "log": np.log,
    "log10": np.log10,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
}
_HELP = f"use one of {', '.join(NAMED)}, or bands such as R550 with numbers, + - * / ** and {', '.join(_FUNCTIONS)}"

Term = Callable[[np.ndarray], Any]


def parse_formula(formula: str, wavelengths: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from spectra to the formula's value, which is NaN where it is undefined. R531 is interpolated."""
    text = NAMED.get(formula.strip().lower(), formula).strip().lower().replace("^", "**")
    with naming(f"--formula {formula[:80]}"):
        if len(text) > MAX_LENGTH:
            raise InputError(f"it is longer than {MAX_LENGTH} characters")
        try:
            term = _term(ast.parse(re.sub(r"\br(\d+)\.(\d+)", r"r\1_\2", text), mode="eval").body, wavelengths)
        except InputError:
            raise
        except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
            raise InputError(f"it cannot be parsed: {_HELP}") from None

    def evaluate(spectra: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = np.broadcast_to(term(spectra), spectra.shape[:-1]).astype(np.float32)
        return np.where(np.isfinite(values), values, np.nan)

    return evaluate


def _term(node: ast.expr, wavelengths: np.ndarray) -> Term:
    def applied(function: Any, *operands: ast.expr) -> Term:
        terms = [_term(operand, wavelengths) for operand in operands]
        return lambda spectra: function(*(term(spectra) for term in terms))

    match node:
        case ast.Constant(value=int() | float() as number):
            constant = float(number)
            return lambda spectra: constant
        case ast.Name(id=name) if re.fullmatch(r"r\d+(_\d+)?", name):
            return _band(float(name[1:].replace("_", ".")), wavelengths)
        case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
            return applied(_OPERATORS[type(operator)], left, right)
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _OPERATORS:
            return applied(_OPERATORS[type(sign)], operand)
        case ast.Call(func=ast.Name(id=name), args=given, keywords=[]) if (
            name in _FUNCTIONS and len(given) == _FUNCTIONS[name].nin
        ):
            return applied(_FUNCTIONS[name], *given)
    raise InputError(f"{ast.unparse(node)[:40]} is not allowed: {_HELP}")


def _band(wavelength: float, wavelengths: np.ndarray) -> Term:
    in_gap = len(wavelengths) > 2 and np.abs(wavelengths - wavelength).min() > 2 * np.median(np.diff(wavelengths))
    if in_gap or not wavelengths[0] - TOLERANCE_NM <= wavelength <= wavelengths[-1] + TOLERANCE_NM:
        raise InputError(f"the cube lacks {wavelength:g} nm: it has {describe_bands(wavelengths)}")
    weights = interpolation_matrix(wavelengths, np.array([wavelength]))[:, 0].astype(np.float32)
    return lambda spectra: sum(spectra[..., band] * weights[band] for band in np.flatnonzero(weights))
