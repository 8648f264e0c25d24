------------------------------ MODULE Features ------------------------------
(* How two nodes learn each other's optional features.                     *)
(*                                                                         *)
(* A node that has any sends a notice, which lists them and has one flag:  *)
(* `ask`, "I lack yours". Once it has a use for a feature, which may be    *)
(* never, it repeats its notice until it has heard one in this contact.    *)
(* Use or no use, it replies to every notice that asks. On the wire a      *)
(* notice is an Ack of a reserved id, which a node with no features, such  *)
(* as 1.0, ignores.                                                        *)
(*                                                                         *)
(* Until the faults stop, frames are lost and duplicated, and either side  *)
(* may forget the contact alone. Frames are always reordered, and may be   *)
(* left over from an earlier contact. A node's features do not change.     *)
EXTENDS Journal

CONSTANTS
    Setups,  \* each gives the features of "a" and of "b"
    Bug

VARIABLES
    has,        \* one of Setups
    used,       \* the features of which each node has ever sent a frame, which may come at any time
    wants,      \* whether each node has had a use for a feature in this contact
    known,      \* the features that each node has heard its peer list in this contact
    owes,       \* whether it has a reply to send
    net,
    healed

vars == <<has, used, wants, known, owes, net, healed>>
View == vars

Node == {"a", "b"}
Peer(n) == IF n = "a" THEN "b" ELSE "a"
Speaks(n) == has[n] # {}

Lacks(n) == known[n] = {}

Notice(n) == [from |-> n, to |-> Peer(n), features |-> has[n], ask |-> Lacks(n) \/ Bug = "always_ask"]

Want(n) ==
    /\ Speaks(n) /\ ~wants[n] /\ wants' = [wants EXCEPT ![n] = TRUE]
    /\ UNCHANGED <<has, used, known, owes, net, healed>>

Announce(n) ==
    /\ (wants[n] /\ Lacks(n)) \/ owes[n]
    /\ net' = net \cup {Notice(n)} /\ owes' = [owes EXCEPT ![n] = FALSE]
    /\ UNCHANGED <<has, used, wants, known, healed>>

Hear(f, again) ==
    LET n == f.to
        replies == f.ask /\ (Bug = "reply_once" => known[n] = {}) /\ (Bug = "reply_only_with_use" => wants[n])
    IN  /\ f \in net /\ net' = IF again THEN net ELSE net \ {f}
        /\ IF Speaks(n)
           THEN /\ known' = [known EXCEPT ![n] = f.features]
                /\ owes' = [owes EXCEPT ![n] = @ \/ replies]
           ELSE UNCHANGED <<known, owes>>
        /\ UNCHANGED <<has, used, wants, healed>>

Listed(n) ==
    IF Bug = "use_unannounced" \/ (Bug = "use_all_on_any_notice" /\ known[n] # {}) THEN has[n] ELSE known[n]

(* Stands for every frame of that feature. *)
Send(n, feature) ==
    used' = [used EXCEPT ![n] = @ \cup {feature}] /\ UNCHANGED <<has, wants, known, owes, net, healed>>

Use(n, feature) == wants[n] /\ feature \in has[n] \cap Listed(n) /\ Send(n, feature)

(* Such a frame may overtake its sender's notice, and may be answered all the same. *)
Answer(n, feature) == feature \in has[n] \cap used[Peer(n)] /\ Send(n, feature)

Lose(f) == net' = net \ {f} /\ UNCHANGED <<has, used, wants, known, owes, healed>>

Restart(n) ==
    /\ wants' = [wants EXCEPT ![n] = FALSE]
    /\ known' = [known EXCEPT ![n] = {}]
    /\ owes' = [owes EXCEPT ![n] = FALSE]
    /\ UNCHANGED <<has, used, net, healed>>

Heal == ~healed /\ healed' = TRUE /\ UNCHANGED <<has, used, wants, known, owes, net>>

-----------------------------------------------------------------------------
StartsWith(features) ==
    /\ has = features /\ used = [n \in Node |-> {}]
    /\ wants = [n \in Node |-> FALSE]
    /\ known = [n \in Node |-> {}]
    /\ owes = [n \in Node |-> FALSE]
    /\ net = {} /\ healed = FALSE /\ last = <<"Init">>

Init == \E features \in Setups : StartsWith(features)

Next ==
    \/ \E n \in Node : Want(n) /\ Log(<<"Want", n>>)
    \/ \E n \in Node : Announce(n) /\ Log(<<"Announce", Notice(n)>>)
    \/ \E f \in net : \E again \in {FALSE, ~healed} : Hear(f, again) /\ Log(<<"HearNotice", f>>)
    \/ \E n \in Node : \E feature \in has[n] : (Use(n, feature) \/ Answer(n, feature)) /\ Log(<<"Use", n, feature>>)
    \/ ~healed /\ \E f \in net : Lose(f) /\ Log(<<"LoseNotice", f>>)
    \/ ~healed /\ \E n \in Node : Restart(n) /\ Log(<<"Restart", n, Peer(n)>>)
    \/ Heal /\ Log(<<"Heal">>)

(* Once the faults stop, each kind of notice in flight arrives in the end. *)
Fairness ==
    /\ WF_vars(Heal)
    /\ \A n \in Node : WF_vars(healed /\ Announce(n))
    /\ \A n \in Node, ask \in BOOLEAN :
        WF_vars(healed /\ \E f \in net : f.to = n /\ f.ask = ask /\ Hear(f, FALSE))

Spec == Init /\ [][Next]_<<vars, last>> /\ Fairness

-----------------------------------------------------------------------------
UsesOnlyWhatPeerHas == [][last'[1] = "Use" => last'[3] \in has[Peer(last'[2])]]_<<vars, last>>

PlainHearsOnlyNotices == [][last'[1] = "Use" => Speaks(Peer(last'[2]))]_<<vars, last>>

BothSpeak == \A n \in Node : Speaks(n)

Learnt == BothSpeak => \A n \in Node : wants[n] => known[n] = has[Peer(n)]
AskersLearn == <>[]Learnt

(* Towards a node with no features they never stop, since silence may be loss. *)
NoticesStop == <>[](BothSpeak => net = {})

(* Must be false. If Fairness ruled out every run, the last two would hold for nothing. *)
NoFairExchange == []<>~(BothSpeak /\ \A n \in Node : ~Lacks(n))
=============================================================================
