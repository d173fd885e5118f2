"""What the name of a column suggests about its role."""

import re
from functools import lru_cache

# A column with one of these names is the target, wherever it stands.
TARGETS = frozenset({"class", "label", "target", "outcome", "类别", "标签"})
# A last column with one of these names says nothing of itself, except that it is the answer.
PLAIN_ANSWERS = frozenset({"y", "value"})


def _pattern(alternatives: str) -> re.Pattern[str]:
    """Matches whole words of what `words_of` returns."""
    return re.compile(rf"(?<![a-z])(?:{alternatives})(?![a-z])")


# Things that people predict, and that are seldom a feature.
OUTCOME = _pattern(
    r"^(?:(?:is|has) ?)?(?:survived|survival|attrition|churn(?:ed)?|exited|diagnosis|species|fraud|spam"
    r"|sentiment|readmitted|labels|classes|classification|(?:class|target) (?:label|name|variable))$"
    r"|^(?:是否流失|是否存活|诊断)$"
)
# Names that suit a last column well enough to leave no doubt, though elsewhere they may be features.
ANSWER = _pattern(
    r"^y$|class|label|target|outcome|result|response|answer|decision|status|type|kind|category|group|grade"
    r"|quality|rating|risk|segment|variety|default|disease|approved|purchased|bought|passed|subscribed"
    r"|deposit|death|died|结果|类别|类型|等级|是否"
)
_AMOUNTS = "(?:sale)?price|charges|salary|sales|revenue|profit|mpg|medv|价格|房价"
AMOUNT = _pattern(rf"^(?:{_AMOUNTS})|(?:{_AMOUNTS}|(?<= )value)$")
# The heading of a first column that lists features, in a table whose samples are its columns.
FEATURES = _pattern(r"^(?:gene|probe|feature|variable|otu|protein)s?")

_ENTITIES = (
    "patient|subject|customer|client|user|speaker|participant|student|device|household|session|person"
    "|employee|member|respondent|account|player|author|writer|animal|family|donor|volunteer|machine|subj"
)
IDENTIFIER = _pattern(
    rf"(?:id|uid|uuid|guid|idx)$|^id |^(?:index|unnamed 0|row ?names?|#|no|nr|pid)$"
    rf"|(?:{_ENTITIES}|row|order|sample)id$|编号|序号|学号|工号"
)
ENTITY = _pattern(
    rf"^(?:{_ENTITIES})(?: ?(?:id|no|nr|nbr|num|number|code|name|key|#))?$|^mrn$"
    r"|^(?:患者|病人|受试者|被试|客户|用户|学生|设备|说话人)(?:编号|号|名|姓名| ?id)?$"
)
# As words, these are as often ordinary categories: a subject at school, a kind of device.
ENTITY_OR_CATEGORY = _pattern(r"^(?:subject|device|session|household|account|animal|family|machine|member)$")
# These mark an identifier only where the values hardly ever repeat.
SERIAL = _pattern(r"(?:[a-z]*(?:number|phone|name)|no|^mrn|^ssn|serial|姓名)$")
POSTCODE = _pattern(r"zip(?:code)?$|zip code|post(?:al)? ?code|邮编")
REMARKS = _pattern(r"^(?:notes?|remarks?|comments?|备注)$")
TIME = _pattern(r"date|time|timestamp|datetime|day|week|month|period|^t$|^ts$|日期|时间")
DATE = _pattern(r"date|日期")
BIRTH = _pattern(r"birth(?:day|date)?|dob|born|出生|生日")
# Quantities that often rise by one from row to row, or are written with a leading zero.
QUANTITY = _pattern(r"year|yr|age|hours?|minutes?|weight|height|dose|年份|年龄")


def suggests(pattern: re.Pattern[str], name: str) -> bool:
    return pattern.search(words_of(name)) is not None


@lru_cache(maxsize=64)
def words_of(name: str) -> str:
    """`patient id` for `PatientID`, `patient_id` and `Patient-Id`."""
    return " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()
