---------------------------- MODULE SpreadEdges ----------------------------
(* Prints the transitions of Spread, for tests/proofs to compare with the  *)
(* actions of the proof.                                                   *)
EXTENDS Spread, CustodyEdges

SpreadEdgeSpec == Init /\ [][EagerSpreadNext /\ PrintEdge]_<<vars, arrivals, last>>
=============================================================================
