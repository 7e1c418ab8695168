"""Any text as LaTeX source that prints it, with pdflatex and no packages."""

import re
import unicodedata

_GREEK = (
    "α alpha β beta γ gamma δ delta ε varepsilon ζ zeta η eta θ theta ι iota κ kappa λ lambda μ mu µ mu ν nu "
    "ξ xi π pi ρ rho σ sigma τ tau υ upsilon φ phi χ chi ψ psi ω omega Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi "
    "Π Pi Σ Sigma Φ Phi Ψ Psi Ω Omega"
)
_SYMBOLS = (
    "≤ leq ≥ geq ≠ neq ≈ approx ≍ asymp ± pm × times · cdot ∞ infty √ surd ∈ in ∧ wedge ∨ vee ‖ Vert → to "
    "ℓ ell … ldots"
)
_MATHEMATICS = f"{_GREEK} {_SYMBOLS}".split()
_REPLACEMENTS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # After the end of a row, LaTeX would read these as the start of an argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    **{
        character: rf"\ensuremath{{\{command}}}"
        for character, command in zip(_MATHEMATICS[::2], _MATHEMATICS[1::2], strict=True)
    },
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
    "−": r"\ensuremath{-}",
    "–": r"\textendash{}",
    "—": r"\textemdash{}",
    "‘": r"\textquoteleft{}",
    "’": r"\textquoteright{}",
    "“": r"\textquotedblleft{}",
    "”": r"\textquotedblright{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
}
# LaTeX's accent for each combining mark.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def escape(text: str) -> str:
    """LaTeX source for `text`, on one line. A character that LaTeX lacks is shown as its code, U+540D."""
    one_line = re.sub(r"\s+", " ", unicodedata.normalize("NFC", text))
    source = "".join(map(_escape_character, one_line))
    return re.sub(r"([-,])(?=\1)", r"\1{}", source)  # "--" would become a dash


def _escape_character(character: str) -> str:
    if character in _REPLACEMENTS:
        return _REPLACEMENTS[character]
    if character.isascii() and character.isprintable():
        return character
    decomposed = unicodedata.normalize("NFD", character)
    base, mark = decomposed[0], decomposed[1:]
    if base.isascii() and mark in _ACCENTS:
        return f"\\{_ACCENTS[mark]}{{{base}}}"
    for tag, command in (("<super>", "textsuperscript"), ("<sub>", "textsubscript")):
        if unicodedata.decomposition(character).startswith(tag):
            return f"\\{command}{{{escape(unicodedata.normalize('NFKC', character))}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
