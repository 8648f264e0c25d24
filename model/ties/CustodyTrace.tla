---------------------------- MODULE CustodyTrace ----------------------------
(* Code to model: takes the actions of Custody and Spread through runs     *)
(* recorded from the real code, and stops a run at the first event that    *)
(* they cannot explain. recorder.py in tests/model and in tests/stack      *)
(* write the runs.                                                         *)
EXTENDS Spread, Recorded

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Same == UNCHANGED vars
MailFrames(n, p, m) == {f \in Bodies : f.from = n /\ f.to = p /\ f.mail = m}
OnAir(kind, n, p, m) == Frame(kind, n, p, m, 0) \in net
Unseen == -1  \* the age in a fragment or a Tender

(* A run does not say which life of a node sent a frame. The present one is taken if it fits. *)
FromAnyLife(n, p, m, Fits(_)) ==
    LET present == {f \in MailFrames(n, p, m) : Fits(f)}
    IN  IF present # {} THEN present ELSE {f \in MailFrames(Past, p, m) : Fits(f)}
IsOffer(f) == f.kind = "mail"
Offers(e) == FromAnyLife(e[2], e[3], e[4], IsOffer)
Brought(e) == FromAnyLife(e[2], e[3], e[4], LAMBDA f : e[5] \in ArrivalAges(f))
WasWiped(n) == \E i \in 1..done : Runs[run][i][1] = "Wipe" /\ Runs[run][i][2] = n

Explains(e) ==
    CASE e[1] = "Send" -> Send(e[2])
      [] e[1] = "Offer" -> Offer(e[2], e[3], e[4]) /\ e[5] \in {Unseen, Age(e[2], e[4])}
      [] e[1] = "OfferBlind" -> Transmit(e[2], e[3], e[4]) /\ e[5] \in {Unseen, Age(e[2], e[4])}
      [] e[1] = "Receive" ->
            /\ Carries(e[3], e[4])
            /\ \E f \in FromAnyLife(e[2], e[3], e[4], LAMBDA g : IsOffer(g) /\ e[5] \in ArrivalAges(g)) :
                Receive(f, e[5])
      [] e[1] = "GiveSpare" -> GiveSpare(e[2], e[3], e[4]) /\ e[5] = Age(e[2], e[4])
      [] e[1] = "KeepSpare" -> \E f \in Brought(e) : KeepSpare(f, e[5])
      [] e[1] = "HoldAgain" -> \E f \in Brought(e) : HoldAgain(f, e[5])
      [] e[1] = "Promote" -> \E f \in Offers(e) : e[5] \in ArrivalAges(f) \cup {Age(e[3], e[4])} /\ Promote(f, e[5])
      [] e[1] = "Adopt" -> Adopt(e[2], e[3])
      [] e[1] = "Evict" -> Evict(e[2], e[3])
      \* A later receipt repeats what the earlier ones said.
      [] e[1] = "WriteReceipt" -> IF Slip(e[2]) \in net THEN Same ELSE WriteReceipt(e[2])
      [] e[1] = "WriteCancel" -> WriteCancel(e[2])
      [] e[1] = "Clear" -> Clear(e[2], e[3])
      [] e[1] = "HearArrived" -> HearArrived(e[2], e[3])
      [] e[1] = "Refuse" -> \E f \in Offers(e) : Refuse(f)
      \* A node decides on its reply when a copy arrives, but may send it much later.
      [] e[1] = "Arrived" ->
            LET f == CHOOSE g \in Offers(e) : TRUE
            IN  IF ENABLED (Ack(f) \/ Holding(f)) THEN Ack(f) \/ Holding(f) ELSE Same
      \* One that is owed to an earlier life goes nowhere: if it arrived, "Acked" could not be explained.
      [] e[1] = "Reply" -> (OnAir(e[2], e[3], e[4], e[5]) \/ WasWiped(e[4])) = TRUE /\ Same
      [] e[1] = "Acked" ->
            LET f == Frame("ack", e[2], e[3], e[4], 0)
            IN  f \in net /\ (Close(f) \/ \E mode \in Modes[f.to] : Release(f, ModeFor(f, mode)))
      [] e[1] = "Flush" -> IF store[e[2]] = disk[e[2]] THEN Same ELSE Flush(e[2])
      [] e[1] = "FlushFails" -> IF store[e[2]] = disk[e[2]] THEN Same ELSE FlushFails(e[2], e[3])
      [] e[1] = "Done" -> Done(e[2], e[3])
      [] e[1] = "Trim" -> Trim(e[2], e[3])
      [] e[1] = "Expire" -> Expire(e[2], e[3])
      [] e[1] = "Tick" -> Tick(e[2], e[3])
      [] e[1] = "Part" -> Part(e[2], e[3])
      [] e[1] = "Forget" -> Forget(<<e[2], e[3], e[4]>>)
      [] e[1] = "Crash" -> Crash(e[2])
      [] e[1] = "Wipe" -> Wipe(e[2])
      \* What the node's real store and inbox hold after a call.
      [] e[1] = "Holds" ->
            /\ {<<m, State(e[2], m), Age(e[2], m)>> : m \in {k \in Mail : Known(e[2], k)}} = e[3]
            /\ {m \in Mail : To[m] = e[2] /\ InInbox(m)} = e[4]
            /\ Purged(e[2]) /\ Same

TraceInit == Init /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ Step(NextEvent) /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, arrivals, last, run, done>>
=============================================================================
