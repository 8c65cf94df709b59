"""The manual's examples do what it says."""

import re

import pytest

from tools.environments import ROOT


@pytest.mark.parametrize("page", ["recipes", "exploring", "python"])
def test_the_examples_of_a_page(lake, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(sql|python)\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.DOTALL)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page, "exec"), {})
            continue
        if "-->" not in code:
            lake.sql(code)
        for query, expected in re.findall(r"(?m)((?:^(?!-->).*\n)+)((?:^-->.*\n)+)", code):
            as_text = lake.sql(
                f"SELECT concat_ws(', ', *COLUMNS(*)) "
                f"FROM (SELECT coalesce(COLUMNS(*)::VARCHAR, 'NULL') FROM ({query}))"
            )
            assert as_text.to_arrow()[0].to_pylist() == re.findall("--> (.*)", expected), query
