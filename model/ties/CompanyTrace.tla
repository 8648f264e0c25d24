---------------------------- MODULE CompanyTrace ----------------------------
(* Code to model: takes the actions of Company through runs of real nodes  *)
(* on measured paths. tests/ties/company_recorder.py writes the runs.      *)
(*                                                                         *)
(* A node must offer a new fact to exactly the peers that the model does,  *)
(* and take over at least the facts that it does. It may list only whom it *)
(* serves, and send a fact only if the model's queue has it. A run ends    *)
(* Settled, before any periodic Digest, so ReachesEveryone must hold.      *)
(*                                                                         *)
(* A fact that the peer has by now counts as an offer that ended there. A  *)
(* Company also lists its receiver, which is struck out. A peer that has   *)
(* yet to say who it is may be offered more. Left out: the 60 s, the       *)
(* reasons for a further offer or a new nonce, and the radio.              *)
EXTENDS Company, Recorded

(* Each event has one outcome, so the position stands for the state. *)
TraceView == <<run, done>>

Same == UNCHANGED vars
FactFrame(n, p, x) == [kind |-> "fact", from |-> n, to |-> p, fact |-> x]
NonceFrame(n, p) == [kind |-> "nonce", from |-> n, to |-> p]

(* `did` is what the code then offered, as <<peer, fact>>, and the peers that have yet to say who they are. *)
Known(n, did, offers) == {o \in offers : Serves(n, o[1]) /\ o[1] \notin did[2]}
OffersJust(n, did, offers) == Known(n, did, did[1]) = Known(n, did, offers) /\ offers \subseteq did[1]
TakesOver(n, p, did) == Known(n, did, contact[n][p].left \ contact'[n][p].left) \subseteq did[1]

Explains(e) ==
    LET n == e[2]
        p == e[3]
    IN  CASE e[1] = "Write" -> Writers[e[3]] = n /\ Write(e[3]) /\ OffersJust(n, e[4], Served(n) \X {e[3]})
          [] e[1] = "Tell" -> Tell([CompanyFrame(n, p, e[5]) EXCEPT !.serial = e[4]])
          [] e[1] = "Pass" -> IF e[4] \in held[p] \/ FactFrame(n, p, e[4]) \in net THEN Same ELSE Pass(n, p, e[4])
          [] e[1] = "Get" ->
                LET x == e[4]
                    owed == IF x \in held[n] THEN {} ELSE (Served(n) \ {p}) \ LeftTo(n, p, x)
                IN  /\ (FactFrame(p, n, x) \in net \/ x \in held[n]) = TRUE
                    /\ Get(FactFrame(p, n, x)) /\ OffersJust(n, e[5], owed \X {x})
          [] e[1] = "HearCompany" ->
                /\ \E f \in net : f.kind = "company" /\ f.from = p /\ f.to = n /\ f.serial = e[4] /\ HearCompany(f)
                /\ contact'[n][p].company = e[5] /\ TakesOver(n, p, e[6])
          [] e[1] = "HearNonce" ->
                HearNonce(NonceFrame(p, n)) /\ contact'[n][p].company = e[4] /\ TakesOver(n, p, e[5])
          [] e[1] = "End" -> End(n, p) /\ TakesOver(n, p, e[4])
          [] e[1] = "OfferAgain" -> IF Serves(n, p) THEN OfferAgain(n, p, e[4]) ELSE Same
          [] e[1] = "Begin" -> Begin(n, p)
          [] e[1] = "Cut" -> Cut(n, p)
          [] e[1] = "Join" -> Join(n, p)
          [] e[1] = "Lag" -> Lag(n, p, e[4])
          [] e[1] = "Rest" -> Settled /\ Same

TraceInit == Init /\ RunBegins

TraceNext == RunGoesOn /\ Explains(NextEvent) /\ last' = last /\ Explained

TraceSpec == TraceInit /\ [][TraceNext]_<<vars, last, run, done>>
=============================================================================
