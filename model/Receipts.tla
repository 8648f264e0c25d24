------------------------------ MODULE Receipts ------------------------------
(* What a sender hears of its mail, as docs/receipts.md gives it.          *)
(*                                                                         *)
(* Mail and slips, once written, may reach anyone at any time, or never.   *)
(* A slip here marks one number; a real one is a set of these. The sender  *)
(* "a" may run twice at once, from a copied disk. "b" is the recipient,    *)
(* and keeps the board "w". The member "x" keeps the board "v", and has    *)
(* signed every slip that it can.                                          *)
EXTENDS Integers, Sequences, FiniteSets, Journal

CONSTANTS
    Routes,  \* the recipient of each message in turn: "b" or "w"
    Starts,  \* how often the sender may start again
    Faults,  \* of "cancel" and "wait", and at the recipient "order", "done", "unread", "crash" and "wipe"
    Bug

VARIABLES
    mail,     \* the label of each message written
    sender,   \* the original and its clone: a stream, the outcome of each message on its disk,
              \* and those that it knows have never left
    backup,
    streams,  \* how many have been begun. A random one is a new one.
    slips,
    box,      \* each message at the recipient: "none", "unflushed", "waiting", "inbox" or "stub"
    marks,    \* the recipient's, as a set of receipts
    unseen,   \* what the recipient is sure that no program has been handed
    past      \* history

vars == <<mail, sender, backup, streams, slips, box, marks, unseen, past>>
View == vars

Mail == DOMAIN Routes
Keeper(name) == CASE name = "w" -> "b" [] name = "v" -> "x" [] OTHER -> "nobody"
Off == [stream |-> 0, outcome |-> [m \in Mail |-> "unknown"], unsent |-> {}]

-----------------------------------------------------------------------------
(* Slips. *)

Slip(part, writer, to, board, stream, number, mark) ==
    [part |-> part, writer |-> writer, to |-> to, board |-> board, stream |-> stream, number |-> number, mark |-> mark]

BoardOf(m) == IF Routes[m] = "b" THEN "" ELSE Routes[m]
Receipt(m, mark) == Slip("receipt", "b", "a", BoardOf(m), mail[m].stream, mail[m].number, mark)
Cancel(m) == Slip("cancel", "a", "b", BoardOf(m), mail[m].stream, mail[m].number, "cancelled")

(* Its recipient's end: the writer of a receipt, and the `to` of a cancel. *)
FarEnd(s) == IF s.part = "receipt" THEN s.writer ELSE s.to
NearEnd(s) == IF s.part = "receipt" THEN s.to ELSE s.writer

Trusted(s) == s.board = "" \/ Keeper(s.board) = FarEnd(s) \/ Bug = "any_keeper"

Covers(s, m) ==
    /\ s.stream = mail[m].stream /\ s.number = mail[m].number
    /\ NearEnd(s) = "a" \/ (Bug = "any_cancel_writer" /\ s.part = "cancel")
    /\ \/ Routes[m] = IF s.board = "" THEN FarEnd(s) ELSE s.board
       \/ Bug = "any_receipt_writer" /\ s.part = "receipt"

(* Only a forgery with the stream and number of a message could cover it, so the others are left out. *)
Forged(m) ==
    {Slip(kind[1], "x", to, board, mail[m].stream, mail[m].number, kind[2]) :
        kind \in {<<"receipt", "delivered">>, <<"receipt", "cancelled">>, <<"cancel", "cancelled">>},
        to \in {"a", "b", "x"}, board \in {"", "b", "w", "v"}}

About(m) == {s \in slips \cup Forged(m) : Trusted(s) /\ Covers(s, m)}

Rises(old, new) ==
    \/ old \in {"pending", "stopped"}
    \/ old = "delivered" /\ new # "delivered"
    \/ old \in {"unread", "withdrawn"} /\ new = "done"

-----------------------------------------------------------------------------
(* The sender. *)

OnDisk(i) == {m \in Mail : sender[i].outcome[m] # "unknown"}
AtSender == UNCHANGED <<box, marks, unseen>>

Write(i) ==
    LET m == Len(mail) + 1
        earlier == {k \in OnDisk(i) : Routes[k] = Routes[m] /\ mail[k].stream = sender[i].stream}
        waits == IF "wait" \in Faults THEN {m} ELSE {}
    IN  /\ m \in Mail /\ sender[i] # Off
        /\ mail' = Append(mail, [stream |-> sender[i].stream, number |-> Cardinality(earlier) + 1])
        /\ sender' = [sender EXCEPT ![i].outcome[m] = "pending", ![i].unsent = @ \cup waits]
        /\ past' = [past EXCEPT !.left = @ \cup ({m} \ waits)]
        /\ AtSender /\ UNCHANGED <<backup, streams, slips>>

(* Only with the fault "wait". Otherwise mail leaves as it is written. *)
Depart(i, m) ==
    /\ sender[i].outcome[m] = "pending" /\ (m \in sender[i].unsent \/ m \notin past.left)
    /\ sender' = [sender EXCEPT ![i].unsent = @ \ {m}] /\ past' = [past EXCEPT !.left = @ \cup {m}]
    /\ AtSender /\ UNCHANGED <<mail, backup, streams, slips>>

(* A cancel of mail that has never left needs no receipt. Its user sees "stopped" as `cancelled`. *)
Withhold(i, m) ==
    /\ m \in sender[i].unsent /\ sender' = [sender EXCEPT ![i].outcome[m] = "stopped", ![i].unsent = @ \ {m}]
    /\ AtSender /\ UNCHANGED <<mail, backup, streams, slips, past>>

CallBack(i, m) ==
    /\ m \in OnDisk(i) \ past.called
    /\ slips' = slips \cup {Cancel(m)} /\ past' = [past EXCEPT !.called = @ \cup {m}]
    /\ AtSender /\ UNCHANGED <<mail, sender, backup, streams>>

(* An ack is no word: the recipient also acks what it has cancelled. *)
Words(m) ==
    {s.mark : s \in {t \in About(m) : t.part = "receipt"}}
        \cup IF Bug = "ack_is_delivered" /\ box[m] \in {"inbox", "stub"} THEN {"delivered"} ELSE {}

Hear(i, m, mark) ==
    /\ Rises(sender[i].outcome[m], mark) /\ sender' = [sender EXCEPT ![i].outcome[m] = mark]
    /\ AtSender /\ UNCHANGED <<mail, backup, streams, slips, past>>

TakeBackup ==
    /\ streams <= Starts /\ backup' = sender[1] /\ backup' # backup
    /\ AtSender /\ UNCHANGED <<mail, sender, streams, slips, past>>

Disk(which) == CASE which = "its own disk" -> sender[1] [] which = "the backup" -> backup [] OTHER -> Off

Start(i, which) ==
    /\ streams <= Starts /\ streams' = streams + 1 /\ backup' = IF streams < Starts THEN backup ELSE Off
    /\ sender' = [sender EXCEPT ![i] =
        IF Bug = "stream_outlives_start" /\ Disk(which) # Off THEN Disk(which)
        ELSE [Disk(which) EXCEPT !.stream = streams', !.unsent = IF Bug = "unsent_outlives_start" THEN @ ELSE {}]]
    /\ AtSender /\ UNCHANGED <<mail, slips, past>>

(* Only with the fault "wait". Within one boot the disk is no copy, so it may still know what has never left. *)
Resume(i) ==
    /\ streams <= Starts /\ streams' = streams + 1 /\ backup' = IF streams < Starts THEN backup ELSE Off
    /\ sender[i] # Off /\ sender' = [sender EXCEPT ![i].stream = streams']
    /\ AtSender /\ UNCHANGED <<mail, slips, past>>

-----------------------------------------------------------------------------
(* The recipient. It goes by ids in deciding what it has had, and by numbers in marking. *)

AtRecipient == UNCHANGED <<mail, sender, backup, streams>>
Marked(m, mark) == Receipt(m, mark) \in marks
Mark(m, mark) == marks' = marks \cup {Receipt(m, mark)} /\ slips' = slips \cup {Receipt(m, mark)}
Move(m, state) == box' = [box EXCEPT ![m] = state]

Come(m) ==
    /\ m \in past.left /\ box[m] = "none" /\ AtRecipient /\ UNCHANGED <<marks, unseen, past>>
    /\ Move(m, IF Marked(m, "cancelled") /\ Bug # "forget_cancel" THEN "stub" ELSE "unflushed")
    /\ slips' = slips \cup IF Bug = "receipt_before_flush" THEN {Receipt(m, "delivered")} ELSE {}

(* With the fault "order", it may have to wait for its predecessor. *)
Deliver(m, state) ==
    /\ box[m] = "unflushed" /\ Move(m, state) /\ Mark(m, "delivered") /\ unseen' = unseen \cup {m}
    /\ past' = [past EXCEPT !.arrived = @ \cup {m}, !.twice = @ \/ (m \in past.arrived /\ ~past.wiped)]
    /\ AtRecipient

Pass(m) == box[m] = "waiting" /\ Move(m, "inbox") /\ AtRecipient /\ UNCHANGED <<slips, marks, unseen, past>>

Show(m) ==
    /\ box[m] = "inbox" \/ (box[m] = "waiting" /\ Bug = "show_before_pass_is_flushed")
    /\ unseen' = unseen \ {m} /\ past' = [past EXCEPT !.shown = @ \cup {m}]
    /\ AtRecipient /\ UNCHANGED <<slips, box, marks>>

Leave(m, mark) ==
    /\ box[m] \in {"waiting", "inbox"} /\ (mark = "done" => m \in past.shown)
    /\ Move(m, IF Bug = "withdraw_without_stub" /\ mark = "withdrawn" THEN "none" ELSE "stub")
    /\ Mark(m, mark) /\ unseen' = unseen \ {m} /\ AtRecipient /\ UNCHANGED past

(* A program may still be at work on what has since left the inbox. *)
DoneLate(m) ==
    /\ m \in past.shown /\ (Marked(m, "unread") \/ Marked(m, "withdrawn")) /\ Mark(m, "done")
    /\ AtRecipient /\ UNCHANGED <<box, unseen, past>>

HeedCancel(m) ==
    /\ \E s \in About(m) : s.part = "cancel"
    /\ \/ Leave(m, IF m \in unseen THEN "cancelled" ELSE "withdrawn")
       \/ box[m] = "none" /\ Mark(m, "cancelled") /\ AtRecipient /\ UNCHANGED <<box, unseen, past>>

(* What it handed out is not on its disk. What still waits is. *)
Reboot ==
    /\ box' = [m \in Mail |-> IF box[m] = "unflushed" THEN "none" ELSE box[m]]
    /\ unseen' = {m \in Mail : box[m] = "waiting" \/ (box[m] = "inbox" /\ Bug = "unseen_after_crash")}
    /\ AtRecipient /\ UNCHANGED <<slips, marks, past>>

Erase ==
    /\ ~past.wiped /\ box' = [m \in Mail |-> "none"] /\ marks' = {} /\ unseen' = {}
    /\ past' = [past EXCEPT !.wiped = TRUE] /\ AtRecipient /\ UNCHANGED slips

-----------------------------------------------------------------------------
Init ==
    /\ mail = <<>> /\ sender = <<[Off EXCEPT !.stream = 1], Off>> /\ backup = Off /\ streams = 1
    /\ slips = {} /\ box = [m \in Mail |-> "none"] /\ marks = {} /\ unseen = {}
    /\ past = [left |-> {}, called |-> {}, arrived |-> {}, shown |-> {}, twice |-> FALSE, wiped |-> FALSE]
    /\ last = <<"Init">>

Next ==
    \/ \E i \in DOMAIN sender :
        \/ Write(i) /\ Log(<<"WriteMail", i, Len(mail'), mail'[Len(mail')]>>)
        \/ \E m \in OnDisk(i) :
            \/ "cancel" \in Faults /\ CallBack(i, m) /\ Log(<<"CallBack", m>>)
            \/ Depart(i, m) /\ Log(<<"Depart", i, m>>)
            \/ Withhold(i, m) /\ Log(<<"Withhold", i, m>>)
            \/ \E mark \in Words(m) : Hear(i, m, mark) /\ Log(<<"HearOutcome", i, m, mark>>)
        \/ \E which \in {"its own disk", "the backup", "an empty disk"} :
            Start(i, which) /\ Log(<<"StartSender", i, which>>)
        \/ "wait" \in Faults /\ Resume(i) /\ Log(<<"ResumeSender", i>>)
    \/ TakeBackup /\ Log(<<"BackUp", "the sender">>)
    \/ \E m \in DOMAIN mail :
        \/ Come(m) /\ Log(<<"Come", m>>)
        \/ Deliver(m, "inbox") /\ Log(<<"Deliver", m>>)
        \/ "order" \in Faults /\ Deliver(m, "waiting") /\ Log(<<"HoldBack", m>>)
        \/ Pass(m) /\ Log(<<"EndWait", m>>)
        \/ Show(m) /\ Log(<<"Show", m>>)
        \/ \E mark \in {"done", "unread"} \cap Faults : Leave(m, mark) /\ Log(<<"Leave", m, mark>>)
        \/ "done" \in Faults /\ DoneLate(m) /\ Log(<<"DoneLate", m>>)
        \/ HeedCancel(m) /\ Log(<<"HeedCancel", m>>)
    \/ "crash" \in Faults /\ Reboot /\ Log(<<"Crash", "the recipient">>)
    \/ "wipe" \in Faults /\ Erase /\ Log(<<"Wipe", "the recipient">>)

Spec == Init /\ [][Next]_<<vars, last>>

-----------------------------------------------------------------------------
Told(m) == {sender[i].outcome[m] : i \in DOMAIN sender}

DeliveredNeverFalse ==
    \A m \in Mail : Told(m) \cap {"delivered", "done", "unread", "withdrawn"} # {} => m \in past.arrived

(* No old, forged or misread slip makes a carrier close mail that is still wanted. *)
SlipsSpareLiveMail == \A m \in DOMAIN mail : About(m) # {} => m \in past.arrived \cup past.called

NeverShown == \A m \in past.shown : "cancelled" \notin Told(m)

NeverLeft == \A m \in past.left : "stopped" \notin Told(m)

CancelledNeverShown == (~past.wiped => NeverShown) /\ (sender[2] = Off => NeverLeft)

NeverShownTwice == ~past.twice

(* False, as docs/receipts.md says: a wiped recipient has forgotten what it handed out. *)
CancelOutlivesWipe == []NeverShown

(* False too: a clone may send what the original has stopped. *)
CancelOutlivesClone == []NeverLeft
=============================================================================
