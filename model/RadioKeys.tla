------------------------------ MODULE RadioKeys ------------------------------
(* Who has which key on the radio, and what a packet under each may do:    *)
(* "Records" and "Broadcasts" in docs/radio-format.md.                     *)
(*                                                                         *)
(* "a" has mail, and "b" is honest. "m" is a member until it is removed.   *)
(* It keeps every key that it is given, and seals any kind of packet with  *)
(* any of them. Everyone hears every packet. RadioSession.tla shows that   *)
(* a session's packets do not open in the next, so none is kept here.      *)
EXTENDS Integers, Journal

CONSTANT Bug

VARIABLES
    live,      \* the pairs that have a session
    epoch,     \* which broadcast key each honest node uses
    holds,     \* holds[n][p] is the key of p's broadcast that n listens with, or None
    given,     \* who has had each honest node's present key
    loot,      \* the broadcast keys that "m" has had
    informed,  \* who has heard of the removal
    offered,   \* the peers to which "a" has offered its mail, in their present session
    stored,    \* whether "b" has the mail
    release,   \* no node reads this: the packet that released the mail, and whose ack it was taken for
    leaked     \* nor this: "m" could open a Broadcast whose sender knew of the removal

vars == <<live, epoch, holds, given, loot, informed, offered, stored, release, leaked>>
View == vars

Node == {"a", "b", "m"}
Honest == {"a", "b"}
None == <<"none">>
SessionKey(from, to) == <<"session", from, to>>
BroadcastKey(n) == <<"broadcast", n, IF n \in Honest THEN epoch[n] ELSE 0>>
Peers(n) == {p \in Node \ {n} : {n, p} \in live}

Meet(n, p) ==
    /\ {n, p} \notin live /\ (p = "m" => n \notin informed \/ Bug = "admit_removed")
    /\ live' = live \cup {{n, p}}
    /\ UNCHANGED <<epoch, holds, given, loot, informed, offered, stored, release, leaked>>

Parted(n, p) ==
    /\ live' = live \ {{n, p}}
    /\ holds' = [h \in Honest |-> [q \in Node |-> IF {h, q} = {n, p} THEN None ELSE holds[h][q]]]
    /\ offered' = IF "a" \in {n, p} THEN offered \ {n, p} ELSE offered

Part(n, p) == {n, p} \in live /\ Parted(n, p) /\ UNCHANGED <<epoch, given, loot, informed, stored, release, leaked>>

(* The item with n's key reaches p. "m" may pass off any key that it has as its own. *)
GiveKey(n, p) ==
    /\ {n, p} \in live
    /\ \E key \in {BroadcastKey(n)} \cup (IF n = "m" THEN loot ELSE {}) :
        IF p = "m" THEN loot' = loot \cup {key} /\ UNCHANGED holds
        ELSE holds' = [holds EXCEPT ![p][n] = key] /\ UNCHANGED loot
    /\ given' = IF n \in Honest THEN [given EXCEPT ![n] = @ \cup {p}] ELSE given
    /\ UNCHANGED <<live, epoch, informed, offered, stored, release, leaked>>

(* Rule 1. *)
Learn(n) ==
    LET draws == "m" \in given[n] /\ Bug # "keep_key" /\ (Bug = "forget_past_listeners" => "m" \in Peers(n)) IN
    /\ n \notin informed /\ informed' = informed \cup {n} /\ Parted(n, "m")
    /\ epoch' = [epoch EXCEPT ![n] = IF draws THEN @ + 1 ELSE @]
    /\ given' = [given EXCEPT ![n] = IF draws THEN {} ELSE @]
    /\ UNCHANGED <<loot, stored, release, leaked>>

Broadcast(n) ==
    /\ leaked' = (leaked \/ (n \in informed /\ BroadcastKey(n) \in loot))
    /\ UNCHANGED <<live, epoch, holds, given, loot, informed, offered, stored, release>>

(* The offer may be lost. "b" may also get the mail from "m". *)
Offer(n, p) ==
    /\ {n, p} \in live /\ offered' = IF n = "a" THEN offered \cup {p} ELSE offered
    /\ stored' \in {stored, stored \/ p = "b"}
    /\ UNCHANGED <<live, epoch, holds, given, loot, informed, release, leaked>>

(* The keys that "a" tries for a packet of this kind from its peer p. *)
Tried(kind, p) ==
    LET session == {SessionKey(p, "a")}
        broadcast == {holds["a"][p]}
    IN IF Bug = "try_every_key" THEN session \cup broadcast ELSE IF kind = "Record" THEN session ELSE broadcast

(* "a" hears a packet that holds an ack of its mail. Rule 2 applies. *)
HearAck(maker, kind, key) ==
    /\ release = None /\ (kind = "Record" \/ Bug = "ack_in_broadcast")
    /\ \E p \in Peers("a") :
        /\ key \in Tried(kind, p) /\ (p \in offered \/ Bug = "ack_without_offer")
        /\ release' = <<maker, key, p, p \in offered>>
    /\ UNCHANGED <<live, epoch, holds, given, loot, informed, offered, stored, leaked>>

Init ==
    /\ live = {} /\ epoch = [n \in Honest |-> 0] /\ holds = [n \in Honest |-> [p \in Node |-> None]]
    /\ given = [n \in Honest |-> {}] /\ loot = {} /\ informed = {} /\ offered = {} /\ stored = FALSE
    /\ release = None /\ leaked = FALSE /\ last = <<"Init">>

Steps ==
    \/ \E n \in Honest, p \in Node : n # p /\
        \/ Meet(n, p) /\ Log(<<"BeginSession", n, p>>)
        \/ Part(n, p) /\ Log(<<"Part", n, p>>)
    \/ \E n, p \in Node : n # p /\ GiveKey(n, p) /\ Log(<<"GiveKey", n, p>>)
    \/ \E n \in Honest :
        \/ Learn(n) /\ Log(<<"HearOfRemoval", n>>)
        \/ Broadcast(n) /\ Log(<<"Broadcast", n>>)
    \/ \E pair \in {<<"a", "b">>, <<"a", "m">>, <<"m", "b">>} :
        Offer(pair[1], pair[2]) /\ Log(<<"Offer", pair[1], pair[2], "the mail">>)
    \/ \E p \in Peers("b") : stored /\ HearAck("b", "Record", SessionKey("b", p)) /\ Log(<<"SealAck", "b", "Record", SessionKey("b", p)>>)
    \/ \E kind \in {"Record", "Broadcast"}, key \in loot \cup {BroadcastKey("m")} \cup {SessionKey("m", p) : p \in Peers("m")} :
        HearAck("m", kind, key) /\ Log(<<"SealAck", "m", kind, key>>)

(* A release is the end of the story. *)
Spec == Init /\ [][release = None /\ Steps]_<<vars, last>>

-----------------------------------------------------------------------------
(* The peer itself made the ack, in its session with "a", and was offered the mail in that session. *)
OnlyOwnAckReleases == release # None => release = <<release[3], SessionKey(release[3], "a"), release[3], TRUE>>

RemovedLacksKey == ~leaked
=============================================================================
