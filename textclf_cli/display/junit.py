"""Gates as a JUnit XML report, which CI systems show as tests."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

from textclf_cli.display.escaping import printable
from textclf_cli.evaluation.gates import Verdict


def junit_report(verdicts: Sequence[Verdict]) -> bytes:
    """An XML document with one test case for each gate."""
    root = Element("testsuites")
    failures = sum(verdict.failure is not None for verdict in verdicts)
    suite = SubElement(root, "testsuite", name="textclf eval", tests=str(len(verdicts)), failures=str(failures))
    for verdict in verdicts:
        case = SubElement(suite, "testcase", classname="textclf", name=printable(verdict.name))
        if verdict.failure is not None:
            SubElement(case, "failure", message=printable(verdict.failure))
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"
