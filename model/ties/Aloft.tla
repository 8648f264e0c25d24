------------------------------- MODULE Aloft -------------------------------
(* The network of a recorded run, which may hold any number of frames.     *)
(* Each frame is the one that the model's action made, and is kept under   *)
(* the number of that event. An event that delivers it gives that number.  *)
(* tests/ties/transcript.py writes such runs.                              *)
EXTENDS Recorded

VARIABLE aloft

(* An event's second field is the number of the last event that refers to it. *)
LastUse(number) == Runs[run][number][2]

NothingAloft == aloft = <<>>

KeepAloft(frames) ==
    aloft' = [number \in {n \in DOMAIN aloft \cup {done + 1} : LastUse(n) > done + 1} |->
                IF number = done + 1 THEN CHOOSE f \in frames : TRUE ELSE aloft[number]]

(* A run writes a set of facts as a set of intervals. *)
Ids(intervals) == UNION intervals
=============================================================================
