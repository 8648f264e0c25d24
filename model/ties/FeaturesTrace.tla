--------------------------- MODULE FeaturesTrace ---------------------------
(* Code to model: takes the actions of Features through what two real      *)
(* nodes or robots did. tests/ties/features_recorder.py writes the runs.   *)
(*                                                                         *)
(* Each notice must be the model's, and leave its receiver knowing and     *)
(* owing what the model says. The first frame of each feature in a contact *)
(* is a Use, or an Answer if docs/spread.md or docs/blocks.md lets it be   *)
(* one. A run ends with the goal of AskersLearn, and then no notice may    *)
(* pass between nodes that both have features.                             *)
(*                                                                         *)
(* Left out: when a notice is repeated, and its flag about carrying.       *)
EXTENDS Features, Recorded

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Explains(e) ==
    LET n == e[2]
    IN  CASE e[1] = "Start" -> UNCHANGED vars
          [] e[1] = "Restart" -> Restart(n)
          [] e[1] = "Want" -> Want(n)
          [] e[1] = "Announce" ->
                Announce(n) /\ Notice(n).features = e[3] /\ Notice(n).ask = e[4] /\ ~(healed /\ BothSpeak)
          [] e[1] = "HearNotice" ->
                /\ Hear([from |-> Peer(n), to |-> n, features |-> e[3], ask |-> e[4]], TRUE)
                /\ has[n] \cap known'[n] = e[5] /\ owes'[n] = e[6]
          [] e[1] = "Use" -> Use(n, e[3])
          [] e[1] = "Answer" -> Answer(n, e[3])
          [] e[1] = "Rest" -> Heal /\ Learnt

Named(e) == IF e[1] = "Answer" THEN [e EXCEPT ![1] = "Use"] ELSE e

TraceInit == RunBegins /\ StartsWith(Runs[run][1][2])

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ last' = Named(NextEvent) /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
