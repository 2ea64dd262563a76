"""Sphinx's settings. Build with `python -m website`, which first gathers the sources."""

from pathlib import Path

project = html_title = "Fine-Tuning Mechanics"
language = "en"
extensions = ["myst_nb"]

nb_execution_mode = "off"
nb_merge_streams = True
nb_render_text_lexer = "none"

# No maths: MathJax comes from a CDN, and "$RANK" is not a formula.
myst_enable_extensions = ["html_image", "strikethrough"]
myst_heading_anchors = 4
smartquotes = False  # It would make a dash of the "--" in an option.
highlight_language = "text"

add_module_names = False
python_maximum_signature_line_length = 70

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["course.css"]
html_search_scorer = str(Path(__file__).with_name("scorer.js"))
html_favicon = "static/icon.svg"
html_copy_source = html_show_copyright = html_show_sphinx = False
html_use_index = html_domain_indices = False
pygments_dark_style = "github-dark"


def _colours(brand: str, **more: str) -> dict[str, str]:
    named = {f"color-brand-{use}": brand for use in ("primary", "content", "visited")}
    return named | {f"color-{name.replace('_', '-')}": value for name, value in more.items()}


# The blue and the orange are the pictures'.
html_theme_options = {
    "top_of_page_buttons": [],
    "light_css_variables": _colours(
        "#0b5fa5",
        accent="#b34700",
        cell="#f6f8fa",
        rule="#d5dae0",
        fold="#eef5fb",
        highlight_on_target="#dcebf7",
    ),
    "dark_css_variables": _colours(
        "#6cb6ff",
        accent="#ffa866",
        cell="#1b1f24",
        rule="#383e46",
        fold="#15222f",
        highlight_on_target="#15222f",
    ),
}
