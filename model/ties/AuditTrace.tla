----------------------------- MODULE AuditTrace -----------------------------
(* Journals to model: a second opinion on `tines audit`. A run is what     *)
(* several robots' journals say of one message, each robot's events in its *)
(* own order. They share no clock, so TLC must find an order in which the  *)
(* actions of Custody and Spread take them all. tests/audit/runs.py writes *)
(* the runs.                                                               *)
(*                                                                         *)
(* A journal has no frames. So before any event, each node says whatever   *)
(* the model lets it say that some event has yet to hear. Frames stay in   *)
(* `net`, so no event then keeps out another robot's, and the first order  *)
(* that is tried is as good as any.                                        *)
EXTENDS Spread, Recorded

VARIABLE left  \* the places in the run of the events that are not yet explained

TraceView == <<run, done, net, offered, left>>

(* An event is <<kind, robot, peer, mail, the robot's state afterwards>>. *)
Event(i) == Runs[run][i]
Same == UNCHANGED vars
Brought(e) == {f \in Bodies : f.from = e[3] /\ f.to = e[2]}
HasHappened(kind, n) == \E i \in DOMAIN Runs[run] \ left : Event(i)[1] = kind /\ Event(i)[2] = n

(* What someone must have said for this event to happen. *)
Prompts(e) ==
    LET n == e[2]  p == e[3]  m == e[4]
        ack == Frame("ack", p, n, m, 0)
    IN  CASE e[1] \in {"Receive", "Promote"} -> Frame("mail", p, n, m, 0) \notin net /\ Transmit(p, n, m)
          [] e[1] \in {"KeepSpare", "HoldAgain"} -> Brought(e) = {} /\ GiveSpare(p, n, m)
          [] e[1] = "Acked" ->
                IF <<n, p, m>> \notin offered /\ MayOffer(State(n, m), p, m) THEN Transmit(n, p, m)
                ELSE ack \notin net /\ Frame("mail", n, p, m, 0) \in net /\ Ack(Frame("mail", n, p, m, 0))
          [] e[1] \in {"Clear", "HearArrived"} -> Slip(m) \notin net /\ WriteReceipt(m)
          [] OTHER -> FALSE

Explains(e) ==
    LET n == e[2]  p == e[3]  m == e[4]
        ack == Frame("ack", p, n, m, 0)
    IN  /\ CASE e[1] = "Send" -> Send(m)
             [] e[1] = "Receive" -> \E f \in Brought(e) : Receive(f, 0)
             [] e[1] = "KeepSpare" -> \E f \in Brought(e) : KeepSpare(f, 0)
             [] e[1] = "Promote" -> \E f \in Brought(e) : Promote(f, 0)
             [] e[1] = "HoldAgain" -> \E f \in Brought(e) : HoldAgain(f, 0)
             [] e[1] = "Adopt" -> Adopt(n, m)
             [] e[1] = "Flush" -> Flush(n)
             [] e[1] = "Acked" -> ack \in net /\ (Close(ack) \/ Release(ack, "CUSTODY"))
             [] e[1] = "Clear" -> Clear(n, m)
             [] e[1] = "HearArrived" -> HearArrived(n, m)
             [] e[1] = "WriteCancel" -> WriteCancel(m)
             [] e[1] = "Done" -> IF State(n, m) = "CLOSED" THEN Same ELSE Done(n, m)
             [] e[1] = "Evict" -> Evict(n, m)
             \* Each robot counts the age for itself, so the others' clocks stand still.
             [] e[1] = "Outlive" -> Tick(Lifetime + 1, Node \ {n})
             [] e[1] = "Expire" -> Expire(n, m)
             \* What programs are told.
             [] e[1] = "Sent" -> sentAt[m] # Never /\ Same
             [] e[1] = "Shown" -> n = To[m] /\ InInbox(m) /\ Same
             [] e[1] = "Closed" -> State(n, m) = "CLOSED" /\ Same
             [] e[1] = "ToldDelivered" -> WriteReceipt(m)
             [] e[1] = "ToldDone" -> HasHappened("Done", To[m]) /\ WriteReceipt(m)
             [] e[1] = "ToldCancelled" -> m \in dropped /\ Same
        /\ e[5] = "" \/ store'[n][m].state = e[5]

IsNextOfItsRobot(i) == i - 1 \notin left \/ Event(i - 1)[2] # Event(i)[2]
Unprompted == {i \in left : ENABLED Prompts(Event(i))}
MayHappen(i) == IsNextOfItsRobot(i) /\ ENABLED Explains(Event(i))

TraceInit == Init /\ RunBegins /\ left = DOMAIN Runs[run]

TraceNext ==
    LET unprompted == Unprompted
    IN  IF unprompted # {}
        THEN /\ Prompts(Event(CHOOSE i \in unprompted : TRUE))
             /\ Step(<<"Speak">>) /\ UNCHANGED <<run, done, left>>
        ELSE /\ (\E i \in left : MayHappen(i)) = TRUE
             /\ \E i \in {CHOOSE k \in left : MayHappen(k)} :
                 Explains(Event(i)) /\ Step(Event(i)) /\ left' = left \ {i} /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, arrivals, last, run, done, left>>
=============================================================================
