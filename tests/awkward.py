"""Text that breaks careless quoting, in a file or in Cypher."""

from hypothesis import strategies as st

AWKWARD = [
    "a b",
    "a`b",
    "a\\u0060b",
    "\\",
    "\\\\u0041",
    "it's",
    'q"q',
    "名前",
    "a.b",
    "$x",
    "<<key>>",
    "`) DELETE n //",
]

words = st.sampled_from(
    [*AWKWARD, "007", "NA", "null", "1e5", "a, b;c|d", "=1+1", "two\nlines"]
) | st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6)
