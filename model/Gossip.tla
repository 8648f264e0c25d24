------------------------------- MODULE Gossip -------------------------------
(* Facts spread by Bloom summaries, as docs/protocol.md gives them.        *)
(*                                                                         *)
(* Linked nodes talk in any order. Any frame may be lost at any step, and  *)
(* one that is handled may stay and be handled again.                      *)
(* Each test of `Bug` plants a mistake.                                    *)
EXTENDS Integers, FiniteSets, Sequences, Journal

CONSTANTS
    Node,
    Fact,      \* 1..k; a higher fact is a younger one
    Start,     \* [Node -> SUBSET (Fact \cup Mail)]; a fact that nobody has is written later
    Links,     \* the pairs {n, p} that keep meeting
    InFlight,  \* the most frames on the air at once
    Faults,
    Bug

VARIABLES
    held,     \* [Node -> SUBSET (Fact \cup Mail)]
    queue,    \* queue[n][p]: the facts that n means to send p, until they are acked or given up
    net,
    trims     \* history: how often a node has lost facts

vars == <<held, queue, net, trims>>
View == vars

Fault(name) == name \in Faults

Mail == {0}  \* lies in the same store, and must stay out of all this
Facts(n) == held[n] \ Mail
Peers(n) == {p \in Node \ {n} : {n, p} \in Links}

Summarised(n) == IF Bug = "mail_in_summary" THEN held[n] ELSE Facts(n)

(* The worst filter that is still fair: each missing fact is a false positive under all salts but one. *)
Salts == IF Bug = "fixed_salt" THEN {1} ELSE Fact
Hidden(n, salt) == IF Facts(n) = {} THEN {} ELSE Fact \ {salt}

Frame(kind, n, p, ids) == [kind |-> kind, from |-> n, to |-> p, ids |-> ids]

Emit(frames) == \E rest \in SUBSET net : Cardinality(rest \cup frames) <= InFlight /\ net' = rest \cup frames

-----------------------------------------------------------------------------
(* The filter also seems to hold the facts in `hidden`. *)
Summarise(n, p, hidden) ==
    /\ Emit({[kind |-> "summary", from |-> n, to |-> p, ids |-> Summarised(n), hidden |-> hidden \ Facts(n)]})
    /\ UNCHANGED <<held, queue, trims>>

Compare(f) ==
    /\ f.kind = "summary"
    /\ queue' = [queue EXCEPT ![f.to][f.from] = @ \cup ((Facts(f.to) \ f.ids) \ f.hidden)]
    /\ Emit({}) /\ UNCHANGED <<held, trims>>

(* Also a resend. *)
Push(n, p, x) ==
    /\ x \in queue[n][p] /\ x \in held[n]
    /\ Emit({Frame("obs", n, p, {x})})
    /\ UNCHANGED <<held, queue, trims>>

(* New facts are announced to every other contact. *)
Learn(n, source, ids) ==
    /\ held' = [held EXCEPT ![n] = @ \cup ids]
    /\ queue' = [queue EXCEPT ![n] =
                    [p \in Node |-> IF p \in Peers(n) \ {source} THEN @[p] \cup (ids \ held[n]) ELSE @[p]]]

Write(n, ids) == Learn(n, n, ids) /\ UNCHANGED <<net, trims>>

Take(f) ==
    /\ f.kind = "obs" /\ Learn(f.to, f.from, f.ids)
    /\ Emit({Frame("ack", f.to, f.from, f.ids)}) /\ UNCHANGED trims

HearAck(f) ==
    /\ f.kind = "ack"
    /\ queue' = [queue EXCEPT ![f.to][f.from] = @ \ f.ids]
    /\ held' = IF Bug = "ack_drops_fact" THEN [held EXCEPT ![f.to] = @ \ f.ids] ELSE held
    /\ Emit({}) /\ UNCHANGED trims

(* On a radio a node may say any fact to all. Any peer may hear it, and none replies. *)
Broadcast(n, x) == x \in Facts(n) /\ Emit({Frame("broadcast", n, n, {x})}) /\ UNCHANGED <<held, queue, trims>>

Overhear(f, p) == f.kind = "broadcast" /\ Learn(p, f.from, f.ids) /\ Emit({}) /\ UNCHANGED trims

(* Resends run out, the queue overflows, or the contact ends for n. *)
GiveUp(n, p, ids) == queue' = [queue EXCEPT ![n][p] = @ \ ids] /\ UNCHANGED <<held, net, trims>>

Drop(n, ids) ==
    /\ held' = [held EXCEPT ![n] = @ \ ids]
    /\ queue' = [queue EXCEPT ![n] = [p \in Node |-> @[p] \ ids]] /\ UNCHANGED net

(* Or a crash before the flush. *)
Trim(n, ids) == Drop(n, ids) /\ trims' = trims + 1

(* A search has one trim, of a fact that another node has. So it must come back. *)
MayTrim(n, x) == Fault("trim") /\ trims = 0 /\ x \in Facts(n) /\ \E p \in Node \ {n} : x \in held[p]

Unwritten == Fact \ UNION {held[n] : n \in Node}

-----------------------------------------------------------------------------
Init == held = Start /\ queue = [n \in Node |-> [p \in Node |-> {}]] /\ net = {} /\ trims = 0 /\ last = <<"Init">>

Next ==
    \/ \E n \in Node : \E p \in Peers(n) :
        \/ \E salt \in Salts : Summarise(n, p, Hidden(n, salt)) /\ Log(<<"Summarise", n, p, salt>>)
        \/ \E x \in queue[n][p] :
            \/ Push(n, p, x) /\ Log(<<"Push", n, p, x>>)
            \/ GiveUp(n, p, {x}) /\ Log(<<"GiveUp", n, p, x>>)
    \/ \E f \in net :
        \/ Compare(f) /\ Log(<<"Compare", f>>)
        \/ Take(f) /\ Log(<<"Take", f>>)
        \/ HearAck(f) /\ Log(<<"HearAck", f>>)
        \/ \E p \in Peers(f.from) : Overhear(f, p) /\ Log(<<"OverhearFact", f, p>>)
    \/ \E n \in Node, x \in Fact :
        \/ x \in Unwritten /\ Write(n, {x}) /\ Log(<<"WriteFact", n, x>>)
        \/ Fault("radio") /\ Broadcast(n, x) /\ Log(<<"BroadcastFact", n, x>>)
        \/ MayTrim(n, x) /\ Trim(n, {x}) /\ Log(<<"TrimFact", n, x>>)

(* Loss never stops, but a frame that would help and is sent again and     *)
(* again does get through. This asks less than fairness to every frame.    *)
Fairness ==
    /\ WF_vars(\E n \in Node, x \in Unwritten : Write(n, {x}))
    /\ \A n \in Node : \A p \in Peers(n), salt \in Salts : WF_vars(Summarise(n, p, Hidden(n, salt)))
    /\ SF_vars(\E f \in net : Compare(f) /\ (queue'[f.to][f.from] \ queue[f.to][f.from]) \ held[f.from] # {})
    /\ SF_vars(\E n, p \in Node : \E x \in queue[n][p] \ held[p] : Push(n, p, x))
    /\ SF_vars(\E f \in net : f.ids \ held[f.to] # {} /\ Take(f))

Spec == Init /\ [][Next]_<<vars, last>> /\ Fairness

-----------------------------------------------------------------------------
MailNeverInSummary == \A f \in net : f.ids \cap Mail = {}

OnlyTrimRemovesFacts == [][trims' = trims => \A n \in Node : held[n] \subseteq held'[n]]_vars

(* One end for every order of contacts. *)
Converges == <>[](\A n \in Node : Facts(n) = Fact)

(* Must be false, or Fairness rules out every run. *)
NoFairConvergence == []<>(\E n \in Node : Facts(n) # Fact)
=============================================================================
