-------------------------------- MODULE Sync --------------------------------
(* The optional frames of docs/sync.md, on top of Gossip.                  *)
(*                                                                         *)
(* Faults strike for any length of time; then the links heal, and the      *)
(* nodes take turns as the scheduler does. So the liveness claims say that *)
(* no state that faults can reach is a trap.                               *)
EXTENDS Gossip

CONSTANT Setups  \* records [speaks: SUBSET Node, room: [Node -> Nat], measured: BOOLEAN]

VARIABLES
    setup,   \* one of Setups
    mode,    \* [Node -> [Node -> {"hello", "bloom", "sync"}]]: what n sends p in place of a summary
    asks,    \* the unanswered requests of all rounds
    nonce,   \* [Node -> 0..1]
    served,  \* [Node -> [Node -> -1..1]]: the nonce of p's for which n last started a round
    turns    \* {} until the links heal; then the turns left in this rotation

roundVars == <<mode, asks, nonce, served>>
SyncView == <<vars, setup, roundVars, turns>>

Youngest(count, ids) == {x \in ids : Cardinality({y \in ids : y > x}) < count}
Limited(n) == setup.room[n] < Cardinality(Fact)

(* A span has two parts here and eight on the wire. *)
Parts(span) == LET upper == Youngest(Cardinality(span) \div 2, span) IN {upper, span \ upper}

(* A request stands for its own token. *)
Requests(kind, n, p, ids) == IF ids = {} THEN {} ELSE {Frame(kind, n, p, ids)}
Round(n, p) == {r \in asks : r.from = n /\ r.to = p}

Digest(n, p) ==
    [kind |-> "digest", from |-> n, to |-> p, ids |-> Summarised(n), nonce |-> nonce[n]]

Optional(f) == f.kind \in {"digest", "probe", "offer", "pack", "answer"}
Heard(f) == f.to \in setup.speaks /\ mode' = [mode EXCEPT ![f.to][f.from] = "sync"]

-----------------------------------------------------------------------------
(* Finding out who speaks sync. *)

(* On a measured path a contact opens with a Digest, and is sent hellos only after falling back. *)
OpensWithDigest(n, p) == (setup.measured /\ mode[n][p] = "hello") \/ Bug = "digest_unasked"

Hello(n, p) ==
    /\ n \in setup.speaks
    /\ mode[n][p] = "hello" \/ (mode[n][p] = "bloom" /\ Bug # "never_hello_again")
    /\ Emit({IF OpensWithDigest(n, p) THEN Digest(n, p) ELSE Frame("hello", n, p, {})})
    /\ UNCHANGED <<held, queue, trimmed, roundVars>>

Beacon(n, p, salt) ==
    /\ \/ mode[n][p] = "bloom" /\ Summarise(n, p, salt)
       \/ mode[n][p] = "sync" /\ Emit({Digest(n, p)}) /\ UNCHANGED <<held, queue, trimmed>>
    /\ UNCHANGED roundVars

(* A node without sync passes over a hello, and over such a Digest. *)
HearHello(f) ==
    /\ f.kind = "hello" \/ (f.kind = "digest" /\ f.to \notin setup.speaks)
    /\ Bug # "unhandled_hello"
    /\ Emit(IF f.to \in setup.speaks THEN {Digest(f.to, f.from)} ELSE {})
    /\ UNCHANGED <<held, queue, trimmed, roundVars>>

EndRound(n, p) == asks' = asks \ Round(n, p) /\ served' = [served EXCEPT ![n][p] = -1]

FallBack(n, p) == mode' = [mode EXCEPT ![n][p] = "bloom"] /\ EndRound(n, p) /\ UNCHANGED nonce

(* A peer that has lately spoken sync is believed over its summary. *)
HearSummary(f) ==
    IF mode[f.to][f.from] = "sync"
    THEN f.kind = "summary" /\ Emit({}) /\ UNCHANGED <<held, queue, trimmed, roundVars>>
    ELSE Compare(f) /\ FallBack(f.to, f.from)

-----------------------------------------------------------------------------
(* A round. The asker may open it in any of the ways that tines does. *)

Openings(n, p, theirs) ==
    LET mine == IF Bug = "ignore_room" THEN Facts(n) ELSE Youngest(setup.room[p], Facts(n))
    IN  IF theirs = {} THEN {Requests("pack", n, p, mine)}
        ELSE {Requests("offer", n, p, mine)} \cup IF Limited(p) THEN {} ELSE {Requests("probe", n, p, Fact)}

HearDigest(f) ==
    LET n == f.to
        p == f.from
        again == \/ served[n][p] = -1
                 \/ served[n][p] # f.nonce /\ Bug # "ignore_nonce"
                 \/ ~Limited(n) /\ ~Limited(p) /\ Bug # "one_round"
                 \/ Bug = "ignore_room"
    IN  /\ f.kind = "digest" /\ Heard(f)
        /\ IF f.ids # Facts(n) /\ Round(n, p) = {} /\ again
           THEN /\ \E opening \in Openings(n, p, f.ids) : asks' = asks \cup opening
                /\ served' = [served EXCEPT ![n][p] = f.nonce]
           ELSE UNCHANGED <<asks, served>>
        /\ Emit({}) /\ UNCHANGED <<held, queue, trimmed, nonce>>

(* A Probe's prints stand here as the very facts that they cover. *)
Ask(r) ==
    /\ Emit({[kind |-> r.kind, from |-> r.from, to |-> r.to,
              ids |-> r.ids \cap Facts(r.from), request |-> r]})
    /\ UNCHANGED <<held, queue, trimmed, roundVars>>

Differing(f) == UNION {part \in Parts(f.request.ids) : part \cap f.ids # part \cap Facts(f.to)}

(* Prints that should differ may be equal, and the next round mends that.  *)
(* No next round is due while one side keeps less, so there the claims     *)
(* hold only if they do not collide: a chance of 2^-32 for each part.      *)
MayCollide(f) == f.kind = "probe" /\ ~Limited(f.from) /\ ~Limited(f.to)

Answer(f, collide) ==
    LET bits == CASE f.kind = "probe" -> IF collide THEN {} ELSE Differing(f)
                  [] f.kind = "offer" -> f.ids \ held[f.to]
                  [] f.kind = "pack" -> {}
    IN  /\ f.kind \in {"probe", "offer", "pack"} /\ (collide => MayCollide(f)) /\ Heard(f)
        /\ Learn(f.to, f.from, IF f.kind = "pack" THEN f.ids ELSE {})
        /\ Emit({[kind |-> "answer", from |-> f.to, to |-> f.from, ids |-> bits, request |-> f.request]})
        /\ UNCHANGED <<trimmed, asks, nonce, served>>

Descend(n, p, part) ==
    IF Cardinality(part \cap Facts(n)) <= 1 THEN Requests("offer", n, p, part \cap Facts(n))
    ELSE Requests("probe", n, p, part)

HearAnswer(f) ==
    LET r == f.request
        following == CASE r.kind = "probe" ->
                            UNION {Descend(f.to, f.from, part) : part \in Parts(r.ids) \cap SUBSET f.ids}
                       [] r.kind = "offer" -> Requests("pack", f.to, f.from, f.ids)
                       [] r.kind = "pack" -> {}
    IN  /\ f.kind = "answer" /\ Heard(f)
        /\ asks' = IF r \in asks THEN (asks \ {r}) \cup following ELSE asks
        /\ Emit({}) /\ UNCHANGED <<held, queue, trimmed, nonce, served>>

MakeRoom(n) ==
    /\ Cardinality(Facts(n)) > setup.room[n]
    /\ held' = [held EXCEPT ![n] = (@ \ Fact) \cup Youngest(setup.room[n], Facts(n))]
    /\ queue' = {e \in queue : e[3] \in held'[e[1]]}
    /\ UNCHANGED <<net, trimmed, roundVars>>

-----------------------------------------------------------------------------
(* Faults. A node's nonce changes at most once. *)

Abandon(n, p) == Round(n, p) # {} /\ EndRound(n, p) /\ UNCHANGED <<vars, mode, nonce>>

NewNonce(n) == nonce[n] = 0 /\ nonce' = [nonce EXCEPT ![n] = 1]

FirstMode(n) == IF n \in setup.speaks THEN "hello" ELSE "bloom"

(* The contact starts afresh for n alone. *)
Restart(n, p) ==
    /\ NewNonce(n) /\ mode' = [mode EXCEPT ![n][p] = FirstMode(n)] /\ EndRound(n, p)
    /\ queue' = {e \in queue : e[1] # n \/ e[2] # p} /\ UNCHANGED <<held, net, trimmed>>

-----------------------------------------------------------------------------
Handle(f, collisions) ==
    \/ HearHello(f) /\ Log(<<"HearHello", f>>)
    \/ HearDigest(f) /\ Log(<<"HearDigest", f>>)
    \/ \E collide \in collisions : Answer(f, collide) /\ Log(<<"Answer", f, collide>>)
    \/ HearAnswer(f) /\ Log(<<"HearAnswer", f>>)
    \/ HearSummary(f) /\ Log(<<"Compare", f>>)
    \/ Take(f) /\ UNCHANGED roundVars /\ Log(<<"Take", f>>)
    \/ HearAck(f) /\ UNCHANGED roundVars /\ Log(<<"HearAck", f>>)

(* <<n, p, lane>>. The lanes are a beacon with each salt, 0 for a hello and -1 for data. *)
Rotation == {turn \in Node \X Node \X (Fact \cup {0, -1}) : turn[2] \in Peers(turn[1])}

Say(n, p, lane) ==
    CASE lane = 0 -> Hello(n, p) /\ Log(<<"Hello", n, p>>)
      [] lane = -1 ->
            \/ \E r \in Round(n, p) : Ask(r) /\ Log(<<"Ask", r>>)
            \/ \E x \in Fact : Push(n, p, x) /\ UNCHANGED roundVars /\ Log(<<"Push", n, p, x>>)
      [] OTHER -> Beacon(n, p, lane) /\ Log(<<"Beacon", n, p, mode[n][p]>>)

Tidy == \E n \in Node : MakeRoom(n) /\ Log(<<"MakeRoom", n>>)

Storm ==
    \/ \E turn \in Rotation : Say(turn[1], turn[2], turn[3])
    \/ \E f \in net : Handle(f, BOOLEAN)
    \/ Tidy
    \/ \E n \in Node : \E p \in Peers(n) :
        \/ mode[n][p] # "bloom" /\ FallBack(n, p) /\ UNCHANGED vars /\ Log(<<"FallBack", n, p>>)
        \/ Abandon(n, p) /\ Log(<<"Abandon", n, p>>)
        \/ Fault("part") /\ Restart(n, p) /\ Log(<<"Restart", n, p>>)
    \/ Fault("trim") /\ \E n \in Node, x \in Fact :
        Trim(n, x) /\ NewNonce(n) /\ UNCHANGED <<mode, asks, served>> /\ Log(<<"TrimFact", n, x>>)

Calm ==
    LET turn == CHOOSE t \in turns : TRUE
    IN  IF net # {} THEN \E f \in net : Handle(f, {FALSE}) /\ f \notin net' /\ UNCHANGED turns
        ELSE IF ENABLED Tidy THEN Tidy /\ UNCHANGED turns
        ELSE /\ turns' = IF turns = {turn} THEN Rotation ELSE turns \ {turn}
             /\ IF ENABLED Say(turn[1], turn[2], turn[3]) THEN Say(turn[1], turn[2], turn[3])
                ELSE UNCHANGED <<vars, roundVars>> /\ Log(<<"Pass">>)

Heal == turns' = Rotation /\ net' = {} /\ UNCHANGED <<held, queue, trimmed, roundVars>> /\ Log(<<"Heal">>)

SyncInit ==
    /\ Init /\ setup \in Setups /\ asks = {} /\ turns = {} /\ nonce = [n \in Node |-> 0]
    /\ mode = [n \in Node |-> [p \in Node |-> FirstMode(n)]]
    /\ served = [n \in Node |-> [p \in Node |-> -1]]

SyncNext == UNCHANGED setup /\ IF turns = {} THEN (Storm /\ UNCHANGED turns) \/ Heal ELSE Calm

(* The links do heal, and calm steps go on. NeverStuck shows that they can. *)
SyncSpec == SyncInit /\ [][SyncNext]_<<SyncView, last>> /\ []<><<turns # {}>>_SyncView

-----------------------------------------------------------------------------
PlainHearsOnlyPlain == \A f \in net : Optional(f) => f.to \in setup.speaks \/ (setup.measured /\ f.kind = "digest")

EachKeepsWhatItCan ==
    <>[](\A n \in Node : Facts(n) = Youngest(setup.room[n], UNION {Facts(p) : p \in Node}))

(* Only beacons are left, also when one side keeps less. *)
GoesQuiet == <>[](\A f \in net : f.kind \in {"hello", "summary", "digest"})

NeverStuck == turns # {} => ENABLED Calm

(* Must be false, or no run heals. *)
NoCalmRun == []<>(turns = {})
=============================================================================
