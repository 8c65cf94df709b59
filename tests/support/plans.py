"""Reads the JSON that EXPLAIN gives."""

import json


def scans_in_plan(text):
    """Each scan's description by its table, the probe side first. With ANALYZE, it has `Rows Given` too."""
    found = {}

    def visit(node):
        details = node.get("extra_info", {})
        if "Table" in details:
            found[details["Table"]] = {**details, "Rows Given": node.get("intermediate_rows")}
        for child in node.get("children", []):
            visit(child)

    plan = json.loads(text)
    for root in plan if isinstance(plan, list) else plan["operator"]:
        visit(root)
    return found
