"""Lines of spans, as a reader sees them."""


def plain_text(lines):
    return "\n".join("".join(each.text for each in line).rstrip() for line in lines)
