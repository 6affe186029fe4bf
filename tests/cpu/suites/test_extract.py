import pytest

from servegate._traffic.workloads.suites.extract import extract_choice
from servegate._traffic.workloads.suites.grade import grade
from servegate._traffic.workloads.suites.question import Question

ANIMALS = ["a cat", "a dog", "a red fox", "an owl"]
TEN = [f"value {n}0{n}" for n in range(10)]


@pytest.mark.parametrize(
    "reply",
    [
        "B",
        " b",
        "(B)",
        "B.",
        "[B]",
        "B) a dog",
        "b) a dog",
        "B: a dog",
        "B - a dog",
        "**B**",
        "Option B",
        "Options: (A) x (B) y\nAnswer: B",
        "Let me think about (A) and (C).\n**(B)**",
        r"\boxed{B}",
        r"So we get $\boxed{\text{(B) } a dog}$.",
        r"The final answer is $\boxed{\textbf{B}}$. I hope it is correct.",
        r"\boxed{\text{a dog}}",
        "Answer: A\nActually, Answer: B",
        "Answer: A. Wait, that has whiskers, so it's B.",
        "The answer is A. Actually, option B fits better.",
        "Answer: A\nWait, no, B is correct.",
        "Answer: Based on the chart, it is (B).",
        "<think>Answer: A</think>B",
        "Answer: A</think>\nB",
        "<answer>B</answer>",
        "<|begin_of_box|>B<|end_of_box|>",
        '{"reasoning": "not A", "answer": "B"}',
        '```json\n{"answer": "B"}\n```',
        "**Answer:** B",
        "**Answer**: **B**",
        "ANSWER: $B$",
        "answer: b",
        "Answer:B",
        "Answer - B",
        "### Final Answer\nB",
        "The correct answer is:\n\n**B. a dog**",
        "The answer to this question is option (b).",
        "The correct option is B because a cat has whiskers.",
        "The answer is B, not A.",
        "The answer is B. A is incorrect, and C is wrong too.",
        "The answer is not A; it is B.",
        "The answer is not (A) but (B).",
        "The answer is B, a dog.",
        "The answer is B and I am sure.",
        "Answer: B\nExplanation: A is correct only for cats. The incorrect answer is C.",
        "Answer: B\n\nThis answer is based on the ears.",
        "Answer: A dog",
        "Answer: It is a dog.",
        "I think it's B.",
        "I think B.",
        "Answer: 'B'",
        "Ans: B",
        "The answer must therefore be B",
        "Answer: Based on the ears, B.",
        "Based on the image, the animal is **B**.",
        "Some would say the answer is A. However, it is actually B.",
        "The answer is B. Many students answer A.",
        "Answer: B\nIf it purred, the answer would be A.",
        "Answer: B. The second best option is A.",
        "Answer: B\nWe choose A as the origin in such problems.",
        "Answer: A\nCorrection: B",
        "Answer: A. No wait, B.",
        "Answer: A. Actually, I choose B.",
        "I would go with B.",
        "I'd say (B).",
        "B is the correct answer.",
        "Option B is correct.",
        "A is wrong. B is correct. C is wrong.",
        "A. a cat: no\nB. a dog: yes\nC. a red fox: no\nTherefore, option B matches.",
        "B\n\nA. is too small.\nC. is too red.",
        "B. A cat would be smaller.",
        "A dog.",
        "The picture shows a dog.",
        "It is a dog, not a cat.",
        "If the answer is A, it would purr. It barks, so B.",
        "答案\uff1a\uff22",
        "La respuesta correcta es B.",
        "I cannot be certain, but my best guess is (B).",
    ],
)
def test_these_choose_b(reply):
    assert extract_choice(reply, ANIMALS) == "B"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        " \n",
        "Sorry, I can't see the image",
        "I can't tell whether it is a dog.",
        "I don't know.",
        "A picture of some animal.",
        "As an AI, I need more context.",
        "Answer: Based on the chart",
        "Answer: A picture is needed",
        "Answer: E",
        "Answer: A or B",
        "Answer: A/B",
        "Answer: A, C",
        "Answer: AB",
        "Answer: (A) a cat or (B) a dog",
        "The answer is either A or B.",
        "The answer is not B.",
        "It is not a dog.",
        "Option B is incorrect.",
        "Both A and B are correct.",
        "Answer: None of the above",
        "Answer: A\nOn reflection, the answer is none of these.",
        "Answer: A. Wait, that is wrong.",
        "Answer: $LETTER",
        "(A) a cat (B) a dog (C) a red fox",
        "A. a cat\nB. a dog\nC. a red fox\nD. an owl",
        "A\nB\nC\nD",
        "It could be a cat or a dog.",
        "<think>The answer is B, unless",
        "Let me first examine option A, which",
        "Vitamin C is found in fruit.",
        "Point B lies on the line, and f(A) is large.",
        "Is it B?",
        "I can't say the answer is A.",
        "The answer would not be A.",
        "The options are A, B, C",
        "Option (A) is close, but it is not exact. Option (B) is too high, so it is wrong.",
    ],
)
def test_these_choose_nothing(reply):
    assert extract_choice(reply, ANIMALS) is None


@pytest.mark.parametrize(
    ("reply", "options", "letter"),
    [
        ("Answer: I", TEN, "I"),
        ("Answer: I think it is (C).", TEN, "C"),
        ("Answer: I cannot tell", TEN, None),
        ("I am unsure.", TEN, None),
        ("Answer: II", ["I", "II", "III"], "B"),
        ("Answer: I", ["III", "II", "I"], "C"),
        ("Answer: A", ["B", "A"], "A"),
        ("Answer: B cells", ["B cells", "T cells"], "A"),
        ("Answer: E. coli", ["E. coli", "b", "c", "d", "S. aureus"], "A"),
        ("Answer: A and B", ["A only", "B only", "A and B"], "C"),
        ("Answer: None of the above", ["1", "2", "None of the above"], "C"),
        ("The total is $1,200.00.", ["$120", "$1200", "$12,000"], "B"),
        ("The slope is -5.", ["5", "-5", "0.5"], "B"),
        ("The slope is -5.", ["5", "15"], None),
        ("The answer is 17.", ["7", "1", "170"], None),
        ("Answer: 3.5", ["3", "5"], None),
        ("It is a red fox.", ["fox", "red fox"], "B"),
        ("There is no clear picture.", ["Yes", "No"], None),
        ("No, it is open.", ["Yes", "No"], "B"),
        ("The missing note is C.", ["C", "D", "E"], None),
        ("Answer: A", [], None),
    ],
)
def test_the_options_decide_what_is_a_label(reply, options, letter):
    assert extract_choice(reply, options) == letter


@pytest.mark.parametrize("unit", ["Answer: ", "(A) ", "<think>", "\\boxed{", "_", "1,", "A. x\n"])
def test_a_runaway_reply_ends(unit):
    assert extract_choice(unit * 20_000, ANIMALS) in (None, "A")


@pytest.mark.parametrize(
    ("keys", "reply", "correct"),
    [
        (["1200"], "The answer is 1,200.", True),
        (["1200"], "It comes to $1200.004 in all", True),
        (["1200"], "1.2e3", True),
        (["1200"], r"\boxed{1.2 \times 10^{3}}", True),
        (["1200"], "12000", False),
        (["1200"], "First 1200, which we halve.\nAnswer: 600", False),
        (["1200"], "Answer: 1200 - 600 = 600", False),
        (["5"], "-5", False),
        (["-5"], "x = \u22125", True),
        (["3"], "There are three.", True),
        (["3"], "3 or 4", False),
        (["2"], "Answer: 7 m^2", False),
        (["24/7", "3.429"], "About 3.43", True),
        (["0.5"], r"\frac{1}{2}", True),
        (["0.001"], "0", False),
        (["1"], "1/0", False),
        (["Tampa", "Florida"], "It is in TAMPA.", True),
        (["cat"], "It is a category.", False),
        (["Paris"], "It is Paris.\nThe tower gives it away.", True),
        (["Paris"], "Paris is tempting.\nAnswer: Lyon", False),
        (["A"], "A point such as B", False),
        (["A"], "Point A", True),
    ],
)
def test_open_answers(keys, reply, correct):
    answer, right = grade(Question(id="q", text="?", answers=tuple(keys)), reply)
    assert answer is not None
    assert right is correct


@pytest.mark.parametrize("reply", ["", "Sorry, I can't see image 1.", "Quite a few."])
def test_an_open_reply_without_an_answer_is_unparsed(reply):
    assert grade(Question(id="q", text="?", answers=("1",)), reply) == (None, False)
