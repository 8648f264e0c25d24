------------------------------ MODULE Recorded ------------------------------
(* What every trace module shares: runs recorded from the real code, and   *)
(* how far TLC has come in one of them. tests/ties/explain.py reads that.  *)
EXTENDS Naturals, Sequences, TLC

CONSTANT Runs  \* each is a sequence of <<event, arguments...>>

VARIABLES run, done  \* which run, and how many of its events are explained

RunBegins == run \in DOMAIN Runs /\ done = 0
RunGoesOn == done < Len(Runs[run])
NextEvent == Runs[run][done + 1]

(* Last in a step, so that it prints only once the event is explained. *)
Explained == run' = run /\ done' = done + 1 /\ PrintT(<<"explained", run, done'>>)
=============================================================================
