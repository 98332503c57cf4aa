"""Hides what identifies a person or a vehicle before a finding goes to a model.

Every repeat below is bounded, or can start only once in a run of characters, so the time is linear.
"""

import re

_EMAIL = re.compile(r"(?<![\w.%+'-])[\w.%+'-]++@(?:[\w-]{1,63}+\.){1,8}[^\W\d_]{2,24}(?![^\W_])")

# ISO 3779: 17 characters, never I, O or Q, ending in a serial number. After "VIN", typing slips count too.
_VIN = re.compile(
    r"""(?<![A-Z0-9]) (?:
        (?P<label>VIN[\s:\#.-]{0,3}) (?=[A-Z]{0,16}\d) [A-Z0-9]{17}
      | (?=\d{0,13}[A-Z]) [A-HJ-NPR-Z0-9]{14} \d{3}
    ) (?![A-Z0-9])""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)

# Bare digits are far more often a part or a serial, so a number needs a telephone's label or its layout.
_PHONE = re.compile(
    r"""(?<!\w) (?:
        (?P<label>
            (?:tel|telephone|telefon|phone|ph|mobile|mob|fax|call|contact) \.?
            (?:\s(?:no\.?|number|on|at))? [\s:\#]{0,3}
        )
        (?!\d{4}[-/.]\d\d?[-/.]\d\d?\b | \d\d?[-/.]\d\d?[-/.]\d{4}\b | \d{1,3}\.\d{1,3}\s)
        [+(]{0,2} \d (?:[\s()./-]{0,2}\d){6,14}
      | (?<!\w[-/.]) (?:
            \+ (?!\d{1,3}\.\d{1,3}\s) [1-9] (?:[\s().-]{0,2}\d){7,14}      # +44 20 7946 0958
          | (?:1[\s.-])? \([2-9]\d\d\) \s? \d{3} [\s.-] \d{4}              # (313) 555-0142
          | (?:1[\s.-])? [2-9]\d\d (?P<gap>[\s.-]) \d{3} (?P=gap) \d{4}    # 313-555-0142
          | \(0\d{1,4}\) \s? \d{3,4} [\s-]? \d{3,4}                        # (020) 7946 0958
          | 0[1-9] (?:\d\s\d{4}\s\d{4} | \d\d\s\d{3}\s\d{4} | \d{3}\s\d{3}\s?\d{3})  # 07700 900123
          | 0[1-9] (?:[\s.]\d\d){4}                                        # 01 99 00 12 34
        )
    ) (?=x\d|ext|\W|$) (?![-/.]\d | -[A-Z] | \s?(?:km|miles|mm|rpm|cycles)\b)""",
    re.VERBOSE | re.IGNORECASE,
)
_REFERENCE_LABEL = re.compile(
    r"\b(?:p/?n|s/?n|parts?|serials?|claims?|lot|batch)\.?(?:\s(?:no\.?|number))?[\s:#]{0,3}$", re.IGNORECASE
)
_LONGEST_LABEL_CHARS = 20


def mask(text: str) -> str:
    """Replaces e-mail addresses, VINs and phone numbers with [EMAIL], [VIN] and [PHONE]."""
    if "@" in text:
        text = _EMAIL.sub("[EMAIL]", text)
    return _PHONE.sub(_phone, _VIN.sub(r"\g<label>[VIN]", text))


def _phone(match: re.Match[str]) -> str:
    if match["label"]:
        return f"{match['label']}[PHONE]"
    if _REFERENCE_LABEL.search(match.string, max(0, match.start() - _LONGEST_LABEL_CHARS), match.start()):
        return match[0]
    return "[PHONE]"
