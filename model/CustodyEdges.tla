---------------------------- MODULE CustodyEdges ----------------------------
(* Model to code: prints every transition of a small configuration, for    *)
(* tests/model/replay.py to repeat on the real Node.                       *)
EXTENDS Custody

CONSTANT Apart  \* a pair of nodes that never meet, which keeps the graph small

(* History decides no step, so it is left out. *)
EdgeView ==
    [store |-> store, disk |-> disk, given |-> given, offered |-> offered, net |-> net, clock |-> clock,
     purged |-> {n \in Node : Purged(n)}, inbox |-> {m \in Mail : InInbox(m)}]

(* The real Node flushes in the poll that made the change, so nobody else can step in between. *)
Unflushed == {n \in Node : store[n] # disk[n]}
EndsPoll == last'[1] \in {"Flush", "FlushFails", "Crash", "Expire"} /\ last'[2] \in Unflushed

(* Next leaves out saying a thing again, which changes no state. Here it counts. *)
Repeat ==
    /\ \/ \E r \in offered : Offer(r[1], r[2], r[3]) /\ Step(<<"Offer">> \o r)
       \/ \E f \in net : Ack(f) /\ Step(<<"Ack", f>>)
       \/ Fault("holding") /\ \E f \in net : Holding(f) /\ Step(<<"Holding", f>>)
    /\ UNCHANGED vars

PrintEdge == PrintT("edge " \o ToString(EdgeView) \o " ; " \o ToString(last') \o " ; " \o ToString(EdgeView'))

EdgeNext ==
    /\ Next \/ Repeat
    /\ Unflushed # {} => EndsPoll
    /\ last'[1] = "Offer" => {last'[2], last'[3]} # Apart
    /\ PrintEdge

EdgeSpec == Init /\ [][EdgeNext]_<<vars, arrivals, last>>
=============================================================================
