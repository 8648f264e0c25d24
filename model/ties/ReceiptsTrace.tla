--------------------------- MODULE ReceiptsTrace ---------------------------
(* Code to model: takes the actions of Receipts through runs of whole      *)
(* robots, which tests/ties/receipts.py records. It compares each label,   *)
(* the marks on both disks, the inbox, every slip that is sent, every copy *)
(* that a slip closes, and each outcome that a program is told.            *)
(*                                                                         *)
(* Mail is seen to come at the flush that makes it whole. A letter that    *)
(* replaces is a cancel of the earlier ones on its topic. A board's mail   *)
(* stays in the model's inbox after the board has acked it. Left out: a    *)
(* restored recipient, a second wipe of it, a sender whose flush fails,    *)
(* files, plain mail, removals, and what is forgotten after a week.        *)
EXTENDS Receipts, Recorded

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Same == UNCHANGED vars
InBox(state) == {m \in DOMAIN mail : Routes[m] = "b" /\ box[m] = state}
SlipIn(e) == Slip(e[2], e[3], e[4], e[5], mail[e[6]].stream, mail[e[6]].number, e[7])

(* The table of outcomes in docs/receipts.md. Mail with no word expires, which the model does not time. *)
MaySay(m, mark) ==
    CASE mark = "pending" \/ (mark = "withdrawn" /\ Routes[m] # "b") -> {"pending", "expired"}
      [] mark = "stopped" -> {"cancelled", "expired before it left"}
      [] mark = "withdrawn" -> {"delivered"}
      [] OTHER -> {mark}

Explains(e) ==
    CASE e[1] = "Write" ->
            /\ Write(e[2]) /\ Routes[Len(mail')] = e[3] /\ mail'[Len(mail')].number = e[4]
            /\ {m \in DOMAIN mail : mail[m].stream = sender[e[2]].stream} = e[5]
      \* Mail is sent again and again, also by a sender that has lost its disk and carries it.
      [] e[1] = "Depart" ->
            IF e[3] \in past.left \ sender[e[2]].unsent THEN Same ELSE Depart(e[2], e[3])
      [] e[1] = "Withhold" -> Withhold(e[2], e[3])
      \* A copy of the disk does not know that it was cancelled before.
      [] e[1] = "CallBack" -> IF e[3] \in past.called THEN Same ELSE CallBack(e[2], e[3])
      [] e[1] = "Hear" -> e[4] \in Words(e[3]) /\ Hear(e[2], e[3], e[4])
      [] e[1] = "BackUp" -> IF backup = sender[1] THEN Same ELSE TakeBackup
      [] e[1] = "Start" -> Start(e[2], e[3])
      \* A receipt for a number that is yet to be used also makes it begin a stream.
      [] e[1] \in {"Resume", "NewStream"} -> Resume(e[2])
      \* A keeper has no stub of what has expired, and cannot tell whether it has put that on the wire.
      [] e[1] = "Come" ->
            IF Routes[e[2]] = "b" \/ box[e[2]] = "none" THEN Come(e[2])
            ELSE IF box[e[2]] = "stub" THEN Same ELSE Show(e[2])
      [] e[1] = "Deliver" -> IF box[e[2]] = "unflushed" THEN Deliver(e[2], e[3]) ELSE Same
      [] e[1] = "Pass" -> IF box[e[2]] = "stub" THEN Same ELSE Pass(e[2])
      [] e[1] = "Show" -> Show(e[2])
      [] e[1] = "Mark" ->
            LET m == e[2]
            IN  CASE e[3] = "delivered" -> Marked(m, e[3]) /\ (Routes[m] # "b" => m \in past.shown) /\ Same
                  [] e[3] = "done" -> Leave(m, e[3]) \/ DoneLate(m)
                  [] e[3] = "unread" -> Leave(m, e[3])
                  [] OTHER -> HeedCancel(m) /\ Receipt(m, e[3]) \in marks'
      [] e[1] = "Reboot" -> Reboot
      [] e[1] = "Erase" -> Erase
      \* The rest only look.
      [] e[1] = "Holds" -> InBox("inbox") = e[2] /\ InBox("waiting") = e[3] /\ Same
      [] e[1] = "Slip" -> e[6] \in DOMAIN mail /\ SlipIn(e) \in slips /\ Same
      [] e[1] = "Forge" -> SlipIn(e) \in Forged(e[6]) /\ Same
      [] e[1] = "Clear" -> About(e[3]) # {} /\ Same
      [] e[1] = "Told" ->
            /\ OnDisk(e[2]) = {told[1] : told \in e[3]}
            /\ \A told \in e[3] : told[2] \in MaySay(told[1], sender[e[2]].outcome[told[1]])
            /\ Same

TraceInit == Init /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ Log(NextEvent) /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
