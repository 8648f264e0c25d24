--------------------------- MODULE SignedMailTrace ---------------------------
(* Whole robots are put through steps by tests/ties/signed_mail.py. Where  *)
(* the model allows a step it takes it, and elsewhere nothing may change.  *)
(* After each, every robot's copy, roster and upgrade must be the model's. *)
(*                                                                         *)
(* The robots forward by custody, and their links lose all facts, other    *)
(* mail and Arrived frames. So spares and receipts are left out, and       *)
(* records come one by one. The thief's node is the library's. That acks   *)
(* all but its own mail, so it never poses as the message's sender.        *)
EXTENDS SignedMail, Recorded

TraceView == <<run, done, letter>>

Same == UNCHANGED vars
IfAllowed(action) == IF ENABLED action THEN action ELSE Same

Explains(e) ==
    CASE e[1] = "Letter" -> letter.by = e[2] /\ letter.to = e[3] /\ Same
      [] e[1] = "Meet" -> IfAllowed(Hand(e[2], e[3]) \/ Hand(e[3], e[2]))
      [] e[1] = "Steal" -> IfAllowed(Steal(e[2], e[3], e[4]))
      [] e[1] = "Plant" -> IfAllowed(Plant(e[2]))
      [] e[1] = "HearRecord" -> HearRecord(e[2], e[3])
      [] e[1] = "HearOfKeys" -> IfAllowed(HearOfKeys(e[2], letter.to))
      [] e[1] = "Holds" -> e[2] = [r \in Robot |-> <<carrier[r].state, Ended(r), RosterOf(r)>>] /\ Same

TraceInit == Init /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ UNCHANGED last /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
