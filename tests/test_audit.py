from pathlib import Path

from helpers import jsonl, on_terminal, parse, tagged_rows, textclf, topic_rows, write_jsonl

FLIPPED = range(0, 600, 30)


def test_flipped_labels_come_first_and_can_be_fed_back():
    rows = [row | {"id": n} | ({"label": "sport"} if n in FLIPPED else {}) for n, row in enumerate(topic_rows(600))]
    found = textclf("audit", stdin=rows).records
    assert sorted(record["id"] for record in found) == list(FLIPPED)
    assert {record["suggested"] for record in found} == {"food"}
    assert [record["suspicion"] for record in found] == sorted((record["suspicion"] for record in found), reverse=True)
    corrected = jsonl(rows) + jsonl(record | {"label": record["suggested"]} for record in found)
    assert textclf("audit", "--id", "id", stdin=corrected).records == []
    trained = textclf("train", "--id", "id", "-o", "m", stdin=corrected)
    assert trained.record["superseded"] == 20 and "scored by the label that they had before" in trained.stderr
    assert trained.record["held_out"]["accuracy"] == round(580 / 600, 6)


def test_a_missing_tag_is_found():
    rows = tagged_rows(600)
    worst = textclf("audit", stdin=[*rows[:2], rows[2] | {"label": rows[2]["label"][:1]}, *rows[3:]]).records[0]
    assert worst["text"] == rows[2]["text"] and worst["suggested"] == sorted(rows[2]["label"])


def test_conflicts_overlap_and_odd_labels():
    rows = topic_rows(300)
    rows += [{"text": rows[0]["text"].upper(), "label": "travel"}, {"text": "soup", "label": "food."}]
    result = textclf("audit", "--test", write_jsonl("test", rows[5:6]), "--report", "report", stdin=rows)
    findings = {record["text"]: record["findings"] for record in result.records}
    assert (findings[rows[0]["text"]], findings[rows[300]["text"]]) == (["conflict"], ["label", "conflict"])
    assert findings[rows[5]["text"]] == ["overlap"]
    (report,) = parse(Path("report").read_bytes())
    assert (report["similar_labels"], report["thin_labels"]) == ([["food", "food."]], ["food."])
    assert "nearly the same" in result.stderr


def test_labels_that_share_their_texts_are_nearly_the_same():
    rows = [row | {"label": "meals"} if n % 6 == 0 else row for n, row in enumerate(topic_rows(600))]
    assert '["food", "meals"]' in textclf("audit", stdin=rows).stderr


def test_a_field_of_the_users_own_is_not_lost():
    rows = [row | {"suggested": "mine"} for row in topic_rows(30)]
    assert "--into" in textclf("audit", stdin=rows, status=65).stderr


def test_a_terminal_gets_a_table_in_which_text_stays_text():
    rows = [*topic_rows(90), {"text": "soup cheese \x1b[2J [red]oven", "label": "sport"}]
    shown = on_terminal("audit", "-q", write_jsonl("rows", rows), env={"NO_COLOR": "1"})
    assert "soup cheese \\x1b[2J [red]oven" in shown and "\x1b[2J" not in shown
    assert "→ " in shown and "1 of 91 records are doubtful" in shown
