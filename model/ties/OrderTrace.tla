----------------------------- MODULE OrderTrace -----------------------------
(* Code to model: takes the actions of Order through runs of a real sender *)
(* and a real recipient, between which tests/ties/test_order.py carries    *)
(* letters, cancels and receipts in any order. It compares each letter's   *)
(* number and predecessor, what each cancel marks, the whole queue after   *)
(* every step, and whether what is handed out says late.                   *)
(*                                                                         *)
(* The model lets a wait run out at any time. Here it does so just when    *)
(* docs/receipts.md says, give or take Slack. A real cancel is heard as    *)
(* several of the model's, and a restart of the recipient changes nothing. *)
(* Left out: a second topic or page, boards, files, a full inbox, mail     *)
(* that expires after it has come, and mail withheld after a power-off.    *)
EXTENDS Order, Recorded

VARIABLES
    dies,     \* when each letter's life ends
    patience  \* when the wait of each that has come does

TraceView == <<run, done, View>>

Slack == 20  \* ms, since a frame takes a few to arrive
Same == UNCHANGED vars
Lesser(a, b) == IF a < b THEN a ELSE b
Overdue(now) == {m \in come \ passed : patience[m] <= now}

(* The second item of each event is its time. *)
Explains(e) ==
    CASE e[1] = "Write" ->
            /\ e[4] \in Predecessors /\ Write(e[3], e[4]) /\ letters'[Len(letters')].number = e[5]
      \* What was replaced, or lost in a wipe, is called back already.
      [] e[1] = "CallBack" -> IF e[3] \in called THEN Same ELSE CallBack(e[3])
      [] e[1] = "Expire" -> Expire(e[3])
      [] e[1] = "NewStream" -> NewStream(e[3])
      [] e[1] = "Come" -> IF e[3] \in come \cup void THEN Same ELSE Come(e[3])
      [] e[1] = "Cancel" -> e[3] \subseteq cancels /\ NotedBy(e[3]) \subseteq e[4] /\ e[4] \subseteq MayBeNoted /\ Same
      [] e[1] = "HeedCancel" -> IF e[3] \in void THEN Same ELSE HeedCancel(e[3])
      [] e[1] = "HeedExpiry" -> IF e[3] \in passed THEN Same ELSE HeedExpiry(e[3])
      [] e[1] = "HandOut" -> HandOut /\ SubSeq(handed'[Len(handed')], 1, 2) = <<e[3], e[4]>>
      [] e[1] = "Queue" -> queue = e[3] /\ Same
      [] e[1] = "Restart" -> Same

Times(e) ==
    /\ dies' = IF e[1] = "Write" THEN Append(dies, e[2] + e[6]) ELSE dies
    /\ patience' = [m \in come' |->
        IF m \in come THEN patience[m]
        ELSE IF letters[m].follows = 0 THEN e[2]
        ELSE Lesser(dies[letters[m].follows], (e[2] + dies[m]) \div 2)]

TraceInit == Init /\ RunBegins /\ dies = <<>> /\ patience = <<>>

TraceNext ==
    /\ RunGoesOn
    /\ \/ /\ \E m \in Overdue(NextEvent[2] + Slack) : GiveUp(m) /\ Log(<<"StopWaiting", m>>)
          /\ UNCHANGED <<dies, patience, run, done>>
       \/ /\ Overdue(NextEvent[2] - Slack) = {}
          /\ Explains(NextEvent) /\ Times(NextEvent) /\ Log(NextEvent) /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, dies, patience, run, done>>
=============================================================================
