import pytest

from persona_test import InputError
from persona_test.deliberation import load_transcripts

TURNS = [
    ("Ana Silva", "Open it on Sundays. The point is this: families work on weekdays."),
    ("ben's iPad", "No & never."),
    ("Ana Silva", "Why not?"),
]
ZOOM = """WEBVTT

1
00:00:02.310 --> 00:00:05.120
Ana Silva: Open it on Sundays.

2
00:00:05.500 --> 00:00:07.000
The point is this: families work

3
00:00:07.000 --> 00:00:08.000
Ana Silva: on weekdays.

4
00:00:09.000 --> 00:00:10.000
ben's iPad: No & never.

5
00:00:11.000 --> 00:00:12.000
Ana Silva: Why
not?
"""
TEAMS = """WEBVTT - Library meeting
Kind: captions

NOTE Made by: a machine

STYLE
::cue { color: white }

a1b2/7-0
00:02.310 --> 00:05.120 align:start
<v Ana Silva>Open it on <b>Sundays</b>.</v>

00:05.500 --> 00:07.000
<v.loud Ana Silva>The point is this: <00:06.000>families work on weekdays.</v>

00:09.000 --> 00:12.000
<v ben's iPad>No &amp; never.</v>
<v Ana Silva>Why not?</v>
"""


def load(tmp_path, text, name="meeting.vtt", encoding="utf-8", **options):
    (tmp_path / name).write_bytes(text.encode(encoding))
    (transcript,) = load_transcripts(tmp_path / name, **options)
    return [(turn.speaker, turn.text) for turn in transcript.turns]


def cues(*texts):
    return "WEBVTT\n\n" + "".join(f"00:00:0{at}.000 --> 00:00:0{at}.900\n{text}\n\n" for at, text in enumerate(texts))


@pytest.mark.parametrize(
    ("text", "name", "encoding"),
    [
        (ZOOM, "meeting.vtt", "utf-8"),
        (ZOOM.replace("\n", "\r\n"), "GMT20240301.transcript.VTT", "utf-8-sig"),
        (ZOOM.replace("\n\n", "\n"), "meeting.vtt", "utf-16"),
        (ZOOM, "meeting.vtt.txt", "utf-8"),
        (TEAMS, "meeting.vtt", "utf-8"),
    ],
)
def test_successive_cues_of_one_speaker_are_one_turn(tmp_path, text, name, encoding):
    assert load(tmp_path, text, name, encoding) == TURNS


@pytest.mark.parametrize(
    "name", ["iPhone", "Silva, Ana", "Dr. Ana de Silva | ACME", "Ana S (she/her)", "+15550100", "李明"]
)
def test_a_display_name_can_be_any_text(tmp_path, name):
    assert load(tmp_path, cues("Bo: Open it.", f"{name}: No: never.")) == [("Bo", "Open it."), (name, "No: never.")]


@pytest.mark.parametrize(
    "text", ["Well: it is dear.", "We close at 10:30 now.", "I told Ann: no.", "If 2 < 3 > 1, yes."]
)
def test_a_cue_without_a_name_continues_the_turn(tmp_path, text):
    assert load(tmp_path, cues("Bo: Open it.", text)) == [("Bo", f"Open it. {text}")]


def test_moderators_and_words_before_the_first_name_are_not_scored(tmp_path):
    text = cues("Is this on?", "Cy (Moderator): Begin.", "Di Fox: Welcome.", "Bo: Open it.")
    assert [speaker for speaker, _ in load(tmp_path, text, moderators=["di fox"])] == [None, None, None, "Bo"]
    with pytest.raises(InputError, match=r"No speaker is called 'Dee'\. The speakers are 'Di Fox', 'Bo'"):
        load(tmp_path, text, moderators=["Dee"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (cues("Open it.", "No."), "no caption names its speaker"),
        (ZOOM.replace("00:00:09.000 --> ", "00:00:09.000 -> "), "line 15: this caption has no times"),
        ("WEBVTT\n", "holds no discussion"),
    ],
)
def test_captions_that_cannot_be_scored_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"meeting\.vtt.*{message}"):
        load(tmp_path, text)


def test_a_folder_from_zoom_is_read_without_its_chat(tmp_path):
    (tmp_path / "chat.txt").write_text("00:01:02\tAna Silva:\tCan you hear me?")
    assert [transcript.id for transcript in load_transcripts(tmp_path)] == ["chat"]
    (tmp_path / "audio_transcript.vtt").write_text(ZOOM)
    assert [transcript.id for transcript in load_transcripts(tmp_path)] == ["audio_transcript"]
