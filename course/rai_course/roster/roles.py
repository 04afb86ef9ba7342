"""The roles of learning platforms, as ours."""

import re

from rai_shared.models.users import Role

_INSTRUCTOR = re.compile(r"staff|teacher|instructor|admin|administrator|professor|prof|lecturer|faculty|manager")
_TA = re.compile(r"ta|grader|marker|tutor|assistant|teachingassistant")
_STUDENT = re.compile(r"student|learner|participant|auditor")
# Those who, on their platform, neither hand work in nor mark it.
_ONLOOKER = re.compile(
    r"(course ?)?(designer|builder|creator)|observer|guest|visitor|parent|guardian|mentor|librarian|studentview"
    r"|no roles?|none|authenticated user"
)


def role_for(cell: str) -> Role | None:
    """None for an onlooker, who gets no account. Of several roles, an onlooker's does not count, and a TA's wins."""
    text = re.sub(r"non\W*(editing\W*)?teacher", "ta", cell.casefold().replace("enrollment", ""))
    text = text.replace("editingteacher", "teacher")
    words = re.findall("[a-z]+", text)
    is_instructor, is_ta, is_student = (any(map(kind.fullmatch, words)) for kind in (_INSTRUCTOR, _TA, _STUDENT))
    if (is_instructor or is_ta) != (is_student or not cell):
        return Role.TA if is_ta else Role.INSTRUCTOR if is_instructor else Role.STUDENT
    if all(_ONLOOKER.fullmatch(role.strip()) for role in re.split(r"[,;/|]| and ", text)):
        return None
    raise ValueError(f"the role {cell!r} is not clear; write student, TA or instructor")
