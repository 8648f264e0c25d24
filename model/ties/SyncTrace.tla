----------------------------- MODULE SyncTrace -----------------------------
(* Code to model: takes the actions of Sync through runs of real library   *)
(* nodes and whole robots. tests/ties/sync_recorder.py writes the runs.    *)
(*                                                                         *)
(* Each frame of facts must be one that the model may send there, with the *)
(* model's count, XOR, room, nonce and answer bits. A Probe's parts are    *)
(* those of the wire. A round may start only when one is due. When the     *)
(* code ends one, the model must be unsure of no fact that it owes. A run  *)
(* ends with the goals of EachKeepsWhatItCan and GoesQuiet, which must     *)
(* hold from then on.                                                      *)
(*                                                                         *)
(* The model has no ages, topics or bookmarks. So the recorder names the   *)
(* facts that those let a round skip, and a node with such rules may drop  *)
(* any. Also left out: all timing, why a node falls back or wants another  *)
(* round, whether a round with a board is complete, and when a node        *)
(* broadcasts. Only six bits of an XOR are compared.                       *)
EXTENDS Sync, Aloft

VARIABLE resting

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Opening == Runs[run][1]
Same == UNCHANGED <<held, queue, trims, roundVars>>
Silent == net' = {}

Nonces(pairs) == [p \in {pair[1] : pair \in pairs} |-> (CHOOSE pair \in pairs : pair[1] = p)[2]]

(* The opening has, for each bit, the facts whose ids have it. *)
XorOf(ids) == {bit \in DOMAIN Opening[5] : Cardinality(ids \cap Opening[5][bit]) % 2 = 1}

Sends(kind) == \E f \in net' : f.kind = kind

(* A node decides on its Digest when it hears a hello, but sends it later. *)
SendsDigest(n, p, hello) ==
    IF mode[n][p] = "sync" THEN Beacon(n, p, {}) ELSE IF hello # 0 THEN HearHello(aloft[hello]) ELSE Hello(n, p)

(* A request that is repeated is answered again, and the reply may be to any copy. *)
Reply(answers, ids) ==
    LET fitting == {i \in answers : aloft[i].ids = ids}
    IN  fitting # {} /\ net' = {aloft[CHOOSE i \in fitting : \A j \in fitting : j <= i]}

Missed(f) == LET n == f.to  p == f.from IN Owed(f) \cap (UNION unsure[n][p] \cup (queue[n][p] \ held[p]))

OfFacts(e) ==
    LET n == e[3]
        p == e[4]
    IN  CASE e[1] = "Write" -> Write(n, Ids(e[4]))
          [] e[1] = "Discard" -> Drop(n, Ids(e[4])) /\ UNCHANGED trims
          [] e[1] = "Push" -> \E x \in Ids(e[5]) : Push(n, p, x)
          [] e[1] = "Take" -> Take(aloft[e[5]])
          [] e[1] = "Ack" ->
                aloft[e[6]] = Frame("ack", n, p, Ids(e[5])) /\ net' = {aloft[e[6]]} /\ UNCHANGED <<held, queue, trims>>
          [] e[1] = "HearAck" -> Silent /\ HearAck(aloft[e[5]])
          [] e[1] = "Broadcast" -> \E x \in Ids(e[4]) : Broadcast(n, x)
          [] e[1] = "Overhear" -> Silent /\ Overhear(aloft[e[4]], n)
          \* A round finds again whatever is not on its way.
          [] e[1] = "KeepOnly" -> GiveUp(n, p, queue[n][p] \ Ids(e[5]))

OfSync(e) ==
    LET n == e[3]
        p == e[4]
    IN  CASE e[1] = "Start" -> Same /\ Silent
          [] e[1] = "Restart" -> Restart(n, p, e[5])
          [] e[1] = "Lose" -> Lose(n, Ids(e[4]), Nonces(e[5]))
          [] e[1] = "MakeRoom" -> MakeRoom(n) /\ Surplus(n) = Ids(e[4])
          [] e[1] = "Hello" -> Hello(n, p) /\ Sends("hello")
          [] e[1] = "HearHello" -> HearHello(aloft[e[5]])
          [] e[1] = "Summarise" -> Beacon(n, p, Ids(e[6])) /\ Sends("summary") /\ \A f \in net' : f.ids = Ids(e[5])
          [] e[1] = "Compare" -> Silent /\ HearSummary(aloft[e[5]])
          [] e[1] = "FallBack" -> FallBack(n, p) /\ UNCHANGED vars
          [] e[1] = "Digest" ->
                /\ SendsDigest(n, p, e[5]) /\ Sends("digest")
                /\ \A f \in net' : <<f.nonce, f.room, Cardinality(f.ids), XorOf(f.ids)>> = e[6]
          [] e[1] = "HearDigest" -> Silent /\ HearDigest(aloft[e[5]], "wait")
          \* The code acts on the last Digest later, as if it had come again.
          [] e[1] = "Open" -> Silent /\ HearDigest(aloft[e[5]], e[6])
          [] e[1] = "Agree" -> Silent /\ HearDigest(aloft[e[5]], "agree")
          [] e[1] = "Recheck" -> Due(aloft[e[5]]) /\ Abandon(n, p)
          [] e[1] = "Abandon" -> Abandon(n, p)
          [] e[1] = "Offer" -> Offer(n, p, Ids(e[5]))
          [] e[1] = "Probe" -> Probe(n, p, {Ids(part) : part \in e[5]})
          [] e[1] = "Pack" -> Ids(e[5]) \subseteq held[n] /\ Pack(n, p, Ids(e[5]), Ids(e[6]))
          [] e[1] = "Reply" -> Reply(e[5], Ids(e[6])) /\ Same
          [] e[1] = "HearAnswer" -> Silent /\ HearAnswer(aloft[e[5]], e[6])
          [] e[1] = "Over" -> Missed(aloft[e[5]]) \cap Ids(e[6]) = {} /\ Same /\ Silent
          [] e[1] = "Rest" ->
                /\ \A m \in e[3] : KeepsWhatItCan(m)
                /\ \A i \in e[4] : aloft[i].room > 0 /\ Unserved(aloft[i]) => InStep(aloft[i])
                /\ Same /\ Silent

Explains(e) ==
    CASE e[1] = "Answer" -> Answer(aloft[e[5]], FALSE, Ids(e[6]))
      [] e[1] = "Resize" -> Resize(e[3], e[4], Nonces(e[5]))
      [] e[1] \in {"Write", "Discard", "Push", "Take", "Ack", "HearAck", "Broadcast", "Overhear", "KeepOnly"} ->
            OfFacts(e) /\ UNCHANGED <<setup, roundVars>>
      [] OTHER -> OfSync(e) /\ UNCHANGED setup

TraceInit ==
    /\ RunBegins /\ NothingAloft /\ resting = FALSE
    /\ StartsAs([speaks |-> Opening[3], measured |-> Opening[4], room |-> [n \in Node |-> Opening[6]]])

TraceNext ==
    /\ RunGoesOn /\ Explains(NextEvent) /\ (resting => Quiet')
    /\ resting' = (resting \/ NextEvent[1] = "Rest")
    /\ KeepAloft(net') /\ UNCHANGED <<turns, last>> /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<SyncView, last, run, done, aloft, resting>>
=============================================================================
