---------------------------- MODULE CustodyLive ----------------------------
(* Mail arrives in its recipient's inbox. Frames may be lost, contacts end *)
(* and tables overflow for ever. Crashes and failed flushes stop at some   *)
(* point, nothing expires, and nobody is wiped or told to drop the mail.   *)
EXTENDS Custody

CONSTANT Fleets  \* each element is a set of pairs {n, p} that keep meeting; all others may meet too

VARIABLES
    regulars,  \* one of Fleets
    healed

liveVars == <<vars, regulars, healed>>
LiveView == <<liveVars, arrivals>>

Arrived(m) == arrivals[m] > 0

(* Arrival cannot be undone, so a run need go no further. *)
Pending == \E m \in Mail : ~Arrived(m)

LiveInit == Init /\ regulars \in Fleets /\ healed = (~Fault("crash") /\ ~Fault("flush"))

Heal == ~healed /\ healed' = TRUE /\ UNCHANGED <<vars, regulars>>

LiveNext ==
    /\ Pending
    /\ \/ Next /\ (healed => last'[1] \notin {"Crash", "FlushFails"}) /\ UNCHANGED <<regulars, healed>>
       \/ Heal /\ Step(<<"Heal">>)

(* One strong condition does for all links: a node gets only one first     *)
(* copy, so no link can starve another.                                    *)
Fairness ==
    /\ WF_healed(Pending /\ Heal)
    /\ \A m \in Mail : WF_vars(Send(m))
    /\ \A n \in Node : WF_vars(Pending /\ Flush(n))
    /\ \A m \in IF Fault("done") THEN Mail ELSE {} : WF_vars(Pending /\ Done(To[m], m))
    /\ \A m \in Mail : \A n \in Node \ {To[m]} : \A p \in Node \ {n} :
        WF_vars(Pending /\ {n, p} \in regulars /\ Offer(n, p, m))
    /\ SF_vars(Pending /\ \E f \in net : {f.from, f.to} \in regulars /\ Receive(f, f.age))

LiveSpec == LiveInit /\ [][LiveNext]_<<liveVars, arrivals, last>> /\ Fairness

RECURSIVE Reach(_)
Reach(nodes) ==
    LET more == nodes \cup UNION {pair \in regulars : pair \cap nodes # {}}
    IN  IF more = nodes THEN nodes ELSE Reach(more)

(* A node that has the mail on disk, released or not, and keeps meeting the recipient. *)
CarrierDelivers ==
    \A m \in Mail :
        (\E n \in Node : disk[n][m].state \in {"CARRIED", "RELEASED"} /\ {n, To[m]} \in regulars)
            ~> Arrived(m)

(* True only when every node forwards EPIDEMIC. *)
AnyPathDelivers == \A m \in Mail : <>(To[m] \in Reach({From[m]}) => Arrived(m))

(* Must be false. If Fairness ruled out every run, all of the above would hold for nothing. *)
NoFairDelivery == <>[]Pending
=============================================================================
