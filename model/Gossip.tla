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
    Start,     \* [Node -> SUBSET (Fact \cup Mail)]
    Links,     \* the pairs {n, p} that keep meeting
    InFlight,  \* the most frames on the air at once
    Faults,
    Bug

VARIABLES
    held,     \* [Node -> SUBSET (Fact \cup Mail)]
    queue,    \* <<n, p, x>>: n means to send x to p, until it is acked or given up
    net,
    trimmed   \* history: has the one trim happened?

vars == <<held, queue, net, trimmed>>
View == vars

Fault(name) == name \in Faults

Mail == {0}  \* lies in the same store, and must stay out of all this
Facts(n) == held[n] \cap Fact
Peers(n) == {p \in Node \ {n} : {n, p} \in Links}

Summarised(n) == IF Bug = "mail_in_summary" THEN held[n] ELSE Facts(n)

(* The worst filter that is still fair: each missing fact is a false positive under all salts but one. *)
Salts == IF Bug = "fixed_salt" THEN {1} ELSE Fact
InFilter(f, x) == x \in f.ids \/ (f.ids # {} /\ x # f.salt)

Frame(kind, n, p, ids) == [kind |-> kind, from |-> n, to |-> p, ids |-> ids]

Emit(frames) == \E rest \in SUBSET net : Cardinality(rest \cup frames) <= InFlight /\ net' = rest \cup frames

-----------------------------------------------------------------------------
Summarise(n, p, salt) ==
    /\ Emit({[kind |-> "summary", from |-> n, to |-> p, ids |-> Summarised(n), salt |-> salt]})
    /\ UNCHANGED <<held, queue, trimmed>>

Compare(f) ==
    /\ f.kind = "summary"
    /\ queue' = queue \cup {<<f.to, f.from, x>> : x \in {y \in Facts(f.to) : ~InFilter(f, y)}}
    /\ Emit({}) /\ UNCHANGED <<held, trimmed>>

(* Also a resend. *)
Push(n, p, x) ==
    /\ <<n, p, x>> \in queue /\ x \in held[n]
    /\ Emit({Frame("obs", n, p, {x})})
    /\ UNCHANGED <<held, queue, trimmed>>

(* New facts are announced to every other contact. *)
Learn(n, source, ids) ==
    /\ held' = [held EXCEPT ![n] = @ \cup ids]
    /\ queue' = queue \cup {<<n, p, x>> : p \in Peers(n) \ {source}, x \in ids \ held[n]}

Take(f) ==
    /\ f.kind = "obs" /\ Learn(f.to, f.from, f.ids)
    /\ Emit({Frame("ack", f.to, f.from, f.ids)}) /\ UNCHANGED trimmed

HearAck(f) ==
    /\ f.kind = "ack"
    /\ queue' = queue \ {<<f.to, f.from, x>> : x \in f.ids}
    /\ held' = IF Bug = "ack_drops_fact" THEN [held EXCEPT ![f.to] = @ \ f.ids] ELSE held
    /\ Emit({}) /\ UNCHANGED trimmed

(* Resends run out, the queue overflows, or the contact ends for n. *)
GiveUp(entry) == queue' = queue \ {entry} /\ UNCHANGED <<held, net, trimmed>>

(* Or a crash before the flush. Another node has the fact, so it must come back. *)
Trim(n, x) ==
    /\ ~trimmed /\ x \in Facts(n) /\ \E p \in Node \ {n} : x \in held[p]
    /\ held' = [held EXCEPT ![n] = @ \ {x}] /\ trimmed' = TRUE
    /\ queue' = {entry \in queue : entry[1] # n \/ entry[3] # x} /\ UNCHANGED net

-----------------------------------------------------------------------------
Init == held = Start /\ queue = {} /\ net = {} /\ trimmed = FALSE /\ last = <<"Init">>

Next ==
    \/ \E n \in Node : \E p \in Peers(n), salt \in Salts :
        Summarise(n, p, salt) /\ Log(<<"Summarise", n, p, salt>>)
    \/ \E e \in queue :
        \/ Push(e[1], e[2], e[3]) /\ Log(<<"Push">> \o e)
        \/ GiveUp(e) /\ Log(<<"GiveUp">> \o e)
    \/ \E f \in net :
        \/ Compare(f) /\ Log(<<"Compare", f>>)
        \/ Take(f) /\ Log(<<"Take", f>>)
        \/ HearAck(f) /\ Log(<<"HearAck", f>>)
    \/ Fault("trim") /\ \E n \in Node, x \in Fact : Trim(n, x) /\ Log(<<"TrimFact", n, x>>)

(* Loss never stops, but a frame that would help and is sent again and     *)
(* again does get through. This asks less than fairness to every frame.    *)
Lacks(p, x) == x \notin held[p]
Fairness ==
    /\ \A n \in Node : \A p \in Peers(n), salt \in Salts : WF_vars(Summarise(n, p, salt))
    /\ SF_vars(\E f \in net : Compare(f) /\ \E e \in queue' \ queue : Lacks(e[2], e[3]))
    /\ SF_vars(\E e \in queue : Lacks(e[2], e[3]) /\ Push(e[1], e[2], e[3]))
    /\ SF_vars(\E f \in net : (\E x \in f.ids : Lacks(f.to, x)) /\ Take(f))

Spec == Init /\ [][Next]_<<vars, last>> /\ Fairness

-----------------------------------------------------------------------------
MailNeverInSummary == \A f \in net : f.ids \cap Mail = {}

OnlyTrimRemovesFacts == [][trimmed' = trimmed => \A n \in Node : held[n] \subseteq held'[n]]_vars

(* One end for every order of contacts. *)
Converges == <>[](\A n \in Node : Facts(n) = Fact)

(* Must be false, or Fairness rules out every run. *)
NoFairConvergence == []<>(\E n \in Node : Facts(n) # Fact)
=============================================================================
