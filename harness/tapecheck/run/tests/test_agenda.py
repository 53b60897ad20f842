"""Probes go to what has not been tried, and to what is like a finding."""

from collections import Counter

from tapecheck.core.budget import Scope
from tapecheck.frameworks import parse_subject
from tapecheck.probes.search import Visit, survey_visits
from tapecheck.run.fuzz.agenda import Agenda
from tapecheck.run.fuzz.shard import Spent

SURVEY = [Visit(aspect, 0.1) for aspect in ("plain", "forward", "forward", "huge", "complex")]
PLAIN, FORWARD, FORWARD_AGAIN, HUGE, COMPLEX, DRAWN = range(6)


def agenda_of(*ops, visits=None):
    return Agenda(dict.fromkeys(ops, SURVEY), Counter() if visits is None else visits, seed=0)


def make(agenda, op, *numbers, seconds=0.1, causes=0):
    for number in numbers:
        agenda.count(op, number, Spent(seconds, 1, causes), is_timed=True)


def best_visits(agenda):
    return dict(agenda.best(len(agenda.ops), set()))


def test_every_op_is_visited_before_a_faulty_one_is_visited_again():
    agenda = agenda_of("sin", "matmul")
    make(agenda, "sin", PLAIN, causes=1)
    assert agenda.best(1, set()) == [("matmul", PLAIN)]


def test_an_op_is_tried_in_each_aspect_before_one_is_repeated_and_then_drawn_at_random():
    agenda, numbers = agenda_of("sin"), []
    for _ in range(7):
        numbers.append(best_visits(agenda)["sin"])
        make(agenda, "sin", numbers[-1])
    assert numbers == [PLAIN, FORWARD, HUGE, COMPLEX, FORWARD_AGAIN, DRAWN, DRAWN + 1]


def test_a_finding_leads_to_its_aspect_in_other_ops_and_first_in_those_of_its_family():
    agenda = agenda_of("math.erf", "math.lgamma", "linalg.det")
    for op in agenda.ops:
        make(agenda, op, PLAIN, FORWARD)
    make(agenda, "math.erf", COMPLEX, causes=1)
    assert agenda.best(2, {"math.erf"}) == [("math.lgamma", COMPLEX), ("linalg.det", COMPLEX)]


def test_a_way_that_finds_nothing_puts_off_its_untried_aspects():
    aspects = ("first", "forward/real", "forward/complex", "second/complex")
    survey = [Visit(aspect, 0.1, batches=9) for aspect in aspects]
    agenda = Agenda(dict.fromkeys(["sin", "cos", "exp", "tanh"], survey), Counter(), seed=0)
    for op in agenda.ops:
        make(agenda, op, 0, causes=1)
        make(agenda, op, 1)
    assert set(best_visits(agenda).values()) == {3}


def test_the_usual_ops_do_not_speak_for_the_others():
    def next_after(*barren):
        survey = [Visit(aspect, 0.1, batches=25) for aspect in ("first", "way/drawn", "way/huge")]
        agenda = Agenda(dict.fromkeys([*barren, "math.erf"], survey), Counter(), seed=0)
        for op in agenda.ops:
            make(agenda, op, 0, causes=1)
        for op in barren:
            make(agenda, op, 1)
        return best_visits(agenda)["math.erf"]

    assert next_after("add", "subtract", "matmul", "tanh") == 1
    assert next_after("sin", "cos", "exp", "square") == 2


def test_every_op_gets_its_early_visits_before_any_gets_its_late_ones():
    agenda = agenda_of("sin", "cos", "exp")
    make(agenda, "sin", PLAIN, FORWARD)
    make(agenda, "cos", PLAIN, FORWARD)
    make(agenda, "exp", PLAIN)
    assert agenda.best(1, set()) == [("exp", FORWARD)]


def test_an_op_that_models_use_is_worth_most_as_they_differentiate_it():
    def worths(op):
        return {x.aspect: x.worth for x in survey_visits(op, parse_subject("jax"), Scope())}

    usual = worths("math.reduce_mean")
    assert usual["gradient/half/drawn/long"] > usual["forward/float64/special/first"] > 1
    assert {x for aspect, x in worths("math.acosh").items() if "_over_" not in aspect} == {1}


def test_of_two_visits_that_cost_the_same_the_one_with_more_batches_is_first():
    surveys = {"sin": SURVEY, "cos": [visit._replace(batches=4) for visit in SURVEY]}
    for seed in range(4):
        assert Agenda(surveys, Counter(), seed).best(1, set()) == [("cos", PLAIN)]


def test_an_aspect_that_proves_slow_is_put_off():
    agenda = agenda_of("sin", "cos")
    make(agenda, "sin", PLAIN, FORWARD, seconds=5)
    make(agenda, "cos", PLAIN)
    assert best_visits(agenda)["cos"] == HUGE


def test_one_slow_op_does_not_put_off_its_aspect_for_the_others():
    seconds = {"linalg.pinv": 15, "sin": 1, "cos": 1, "tanh": 1, "exp": 1}
    survey = [visit._replace(seconds=1) for visit in SURVEY]
    agenda = Agenda(dict.fromkeys([*seconds, "square"], survey), Counter(), seed=0)
    for op in seconds:
        make(agenda, op, PLAIN, FORWARD, seconds=seconds[op])
        make(agenda, op, HUGE, COMPLEX, seconds=1)
    make(agenda, "square", PLAIN)
    assert best_visits(agenda)["square"] == FORWARD


def test_a_later_run_goes_on_from_the_visits_that_were_made():
    visits = Counter()
    make(agenda_of("sin", visits=visits), "sin", PLAIN, FORWARD, FORWARD_AGAIN, COMPLEX)
    assert best_visits(agenda_of("sin", visits=visits)) == {"sin": HUGE}
