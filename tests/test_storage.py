from capsule.storage import spreadsheet_text


def test_a_formula_stays_text_and_a_number_stays_a_number():
    cells = ["=1+1", "@cell", "-a", "-12", "a=b"]
    assert list(map(spreadsheet_text, cells)) == ["'=1+1", "'@cell", "'-a", "-12", "a=b"]
