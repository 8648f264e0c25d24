---------------------------- MODULE GossipTrace ----------------------------
(* Code to model: takes the actions of Gossip through runs of real nodes   *)
(* without sync. tests/ties/gossip_recorder.py writes the runs.            *)
(*                                                                         *)
(* After each frame, a node's facts and its queue for each peer must be    *)
(* exactly the model's. A run ends with Converges' goal, which must hold.  *)
(*                                                                         *)
(* The fragments of a fact count as one frame. A fact that a store refuses *)
(* and an ack of what was not sent count as lost. Left out: when a node    *)
(* resends or gives up, and stores too large for a filter, scan or queue.  *)
EXTENDS Gossip, Aloft

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Same == UNCHANGED <<held, queue, trims>> /\ net' = {}

Explains(e) ==
    LET n == e[3]
        p == e[4]
    IN  CASE e[1] = "Write" -> Write(n, Ids(e[4]))
          [] e[1] = "Trim" -> Trim(n, Ids(e[4]))
          [] e[1] = "Summarise" -> Summarise(n, p, Ids(e[6])) /\ \A f \in net' : f.ids = Ids(e[5])
          [] e[1] = "Compare" -> net' = {} /\ Compare(aloft[e[5]])
          [] e[1] = "Push" -> \E x \in Ids(e[5]) : Push(n, p, x)
          [] e[1] = "Take" -> Take(aloft[e[5]])
          \* One Ack frame has many of the model's, each of which the Take of that number made.
          [] e[1] = "Ack" -> aloft[e[6]] = Frame("ack", n, p, Ids(e[5])) /\ Same
          [] e[1] = "HearAck" -> net' = {} /\ HearAck(aloft[e[5]])
          [] e[1] = "GiveUp" -> GiveUp(n, p, Ids(e[5]))
          [] e[1] = "Part" -> GiveUp(n, p, queue[n][p])
          [] e[1] = "Holds" -> Facts(n) = Ids(e[4]) /\ (\A q \in e[5] : queue[n][q[1]] = Ids(q[2])) /\ Same
          [] e[1] = "Rest" -> (\A m \in e[3] : Facts(m) = Fact \ Unwritten) /\ Same

TraceInit == Init /\ RunBegins /\ NothingAloft

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ KeepAloft(net') /\ last' = last /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done, aloft>>
=============================================================================
