---------------------------- MODULE CustodyRing ----------------------------
(* Custody among several carriers, who may pass mail round in a cycle.     *)
(* That is too many nodes to let everyone meet, so here mail moves only    *)
(* along given hops, and only given nodes are wiped. Every run is one of   *)
(* Custody's, so a counterexample here is one there.                       *)
EXTENDS Custody

CONSTANTS
    Hops,  \* <<n, p>>: n may offer mail to p
    Wiped  \* the nodes that may be wiped

RingNext ==
    /\ Next
    /\ last'[1] = "Offer" => <<last'[2], last'[3]>> \in Hops
    /\ last'[1] = "Wipe" => last'[2] \in Wiped

RingSpec == Init /\ [][RingNext]_<<vars, arrivals, last>>
=============================================================================
