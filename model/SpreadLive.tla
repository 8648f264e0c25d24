----------------------------- MODULE SpreadLive -----------------------------
(* In a fleet that becomes and stays connected, mail arrives and its       *)
(* receipt comes back. There is one message, which does not expire.        *)
(*                                                                         *)
(* At first only the pairs in Early meet. Then those of Hops do for good,  *)
(* and evictions and crashes stop. Nobody has to promote or to ack.        *)
(* With every node in Old this is 1.0, which fails.                        *)
EXTENDS Spread

CONSTANT Early  \* <<n, p>>: n may give mail to p before the fleet is connected; some of Hops

VARIABLES
    connected,
    receipt  \* [Node -> {"none", "travels", "rests"}]

liveVars == <<vars, connected, receipt>>

TheMail == CHOOSE m \in Mail : TRUE
Sender == From[TheMail]
Recipient == To[TheMail]
Arrived == arrivals[TheMail] > 0
Heard == receipt[Sender] # "none"

(* Arrival cannot be undone, and no copy can hold up a receipt, so the mail is followed no further. *)
LiveView == <<connected, receipt, IF Arrived THEN <<>> ELSE View>>

Connect == ~connected /\ connected' = TRUE /\ UNCHANGED <<vars, receipt>>

MailStep ==
    /\ ~Arrived /\ UNCHANGED <<connected, receipt>>
    /\ SpreadSpeak \/ SpreadAct \/ (~connected /\ Suffer)
    /\ IF connected THEN last'[1] # "Evict"
       ELSE last'[1] \in {"Offer", "GiveSpare"} => <<last'[2], last'[3]>> \in Early

Becomes(n, state) == receipt' = [receipt EXCEPT ![n] = state] /\ UNCHANGED <<vars, connected>>

Issue == Arrived /\ receipt[Recipient] = "none" /\ Becomes(Recipient, "travels")

Name(n, p) ==
    /\ connected /\ receipt[n] = "travels" /\ receipt[p] = "none" /\ (p \notin Decliners \/ p = Sender)
    /\ Becomes(p, IF p = Sender THEN "rests" ELSE "travels")

(* The sender's ack, or the verdict `rests`. *)
Rest(n, p) ==
    /\ connected /\ receipt[n] = "travels"
    /\ \/ receipt[p] = "rests" /\ (n # Recipient \/ p = Sender)
       \/ receipt[p] = "travels" /\ Bug = "rest_when_passed_on"
    /\ Becomes(n, "rests")

SlipStep ==
    \/ Issue /\ Step(<<"WriteReceipt", TheMail>>)
    \/ \E hop \in Hops :
        \/ Name(hop[1], hop[2]) /\ Step(<<"NameSlip">> \o hop)
        \/ Rest(hop[1], hop[2]) /\ Step(<<"RestSlip">> \o hop)

LiveNext == MailStep \/ SlipStep \/ (Connect /\ Step(<<"Connect">>))

(* Weak fairness will do: a frame that is sent until it gets through is one that stays in `net`. *)
Speaks(n, p) == Offer(n, p, TheMail) \/ GiveSpare(n, p, TheMail)
Stores(f) == (Receive(f, 0) /\ Carries(f.to, f.mail)) \/ KeepSpare(f, 0) \/ HoldAgain(f, 0)
Fairness ==
    /\ WF_connected(Connect) /\ WF_receipt(Issue \/ \E hop \in Hops : Name(hop[1], hop[2]))
    /\ WF_<<net, store>>(
        /\ connected /\ ~Arrived
        /\ \/ Send(TheMail)
           \/ \E hop \in Hops : Speaks(hop[1], hop[2])
           \/ \E f \in Bodies : Stores(f)
           \/ \E hop \in Hops : Fault("adopt") /\ hop[2] \in Old /\ Adopt(hop[1], TheMail)
           \/ \E n \in Node : Flush(n))

LiveSpec ==
    /\ Init /\ connected = FALSE /\ receipt = [n \in Node |-> "none"]
    /\ [][LiveNext]_<<liveVars, arrivals, last>> /\ Fairness

ConnectedFleetDelivers == <>Arrived

ReceiptComesBack == <>Heard

(* Must be false. If Fairness ruled out every run, those two would hold for nothing. *)
NoFairReceipt == []<>~Heard
=============================================================================
