---------------------------- MODULE ReportsTrace ----------------------------
(* Code to model: takes the actions of Reports through runs of three whole *)
(* robots, which tests/ties/reports.py records. Each member's reports are  *)
(* one run, in which it is called "a". Each Word must be one that the      *)
(* rules allow, each robot must hold the model's serial, and when the      *)
(* robots fall quiet the model may have no Word due.                       *)
(*                                                                         *)
(* A link is up while either end has the contact. As in the model, one     *)
(* Word at a time is under way each way, and a link may spend what it      *)
(* likes: the recorder sees to both. Left out: ages, reports that are not  *)
(* believed, sticks, and the acks on a path that is not measured.          *)
EXTENDS Reports, Recorded

(* "a" does not say whether it takes a list to have crossed its report, so an event may have two outcomes. *)
TraceView == <<run, done, report, mind, air, links>>

Same == UNCHANGED vars

(* A list has no line for a report that is not held, or that goes with it. *)
WordIn(e) ==
    [list |-> e[4], ask |-> e[5], stand |-> e[6], report |-> e[8], line |-> IF e[4] /\ e[7] = NoLine THEN e[8] ELSE e[7]]

Explains(e) ==
    CASE e[1] = "Send" -> TakeLiberty(e[2], e[3], WordIn(e))
      [] e[1] = "Hear" -> Trust(e[2], e[3]) \/ (Hear(e[2], e[3], FALSE) /\ UNCHANGED spent)
      [] e[1] = "Lose" -> Lose(e[2], e[3])
      [] e[1] = "Toggle" -> Toggle(e[2], e[3])
      [] e[1] = "Start" -> IF e[2] = "a" THEN Wipe(e[3]) ELSE Forget(e[2], e[3])
      [] e[1] = "Holds" -> IF report[e[2]] = e[3] THEN Same ELSE e[2] = "a" /\ MakeReport(e[3])
      [] e[1] = "Quiet" -> Quiet = TRUE /\ Same

TraceInit == Init /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ Log(NextEvent) /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
