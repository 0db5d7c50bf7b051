def test_audit_writes_a_line_for_each_finding_and_counts_them(run, write, people):
    rows = {name: [*cells, cells[4]] for name, cells in people[0].items()}
    rows["weight"][9] *= 1000
    write("t.csv", rows)
    ran = run("audit t.csv")
    assert [list(row.values())[:4] for row in ran.rows] == [
        ["151", "duplicate", "5", ""],
        ["10", "outlier", "", "weight"],
    ]
    assert list(ran.rows[0]) == ["row", "problem", "other_row", "column", "score", "detail"]
    assert ran.err.endswith("found: 1 duplicate, 1 outlier, in 151 rows.\n")
    assert run("audit later.csv --against people.csv").out.count("\n") == 1
    run("audit t.csv --against people.csv -o people.csv", fails="also an input")
