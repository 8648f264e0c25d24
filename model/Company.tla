------------------------------ MODULE Company ------------------------------
(* Who passes a new fact on, by the rules under "Company" in docs/sync.md. *)
(*                                                                         *)
(* A node tells a peer whom else it keeps up to date, and the peer leaves  *)
(* those to it. There is no periodic Digest and no 60 s here, so these     *)
(* rules must do all the work. Only a contact that starts, or starts       *)
(* again, compares everything.                                             *)
(*                                                                         *)
(* A live link delays and reorders frames, and loses none. A cut loses     *)
(* them all. Each end notices a cut in its own time, and if the link comes *)
(* back first, one end may never notice. Each test of `Bug` plants a       *)
(* mistake.                                                                *)
EXTENDS Integers, Sequences, Journal

CONSTANTS
    Node,
    Writers,  \* a sequence: who writes each fact
    Start,    \* the links {n, p} at first, along which companies are known
    Flaky,    \* a sequence: the links that the first change may touch, then the second...
    Faults,
    Bug

VARIABLES
    held,
    links,    \* those that are live
    contact,  \* contact[n][p]: what n remembers of p
    queue,    \* <<n, p, x>>: n offers x to p, which lacks it
    net,
    changes,  \* how many so far
    echoed    \* history: before any change, did a node offer a fact that it had not written?

vars == <<held, links, contact, queue, net, changes, echoed>>
View == vars

Fact == DOMAIN Writers

Closed ==
    [open |-> FALSE,
     behind |-> FALSE,  \* n has stopped passing facts to p
     passed |-> FALSE,  \* n has sent p a fact
     told |-> {},       \* whom n listed in its last Company to p
     sent |-> 0,        \* and that frame's serial
     company |-> {},    \* p's
     heard |-> 0,       \* the highest serial from p
     left |-> {}]       \* <<q, x>>: n has left it to p to give x to q

Live(n, p) == {n, p} \in links
Serves(n, p) == contact[n][p].open /\ ~contact[n][p].behind
Served(n) == {p \in Node : Serves(n, p)}

Emit(f) == net' = IF Live(f.from, f.to) THEN net \cup {f} ELSE net

(* Offers each <<p, x>>. An offer of what p has ends there, and no fact passes. *)
Offer(n, offers) ==
    /\ queue' = {e \in queue \cup {<<n, o[1], o[2]>> : o \in offers} : e[3] \notin held'[e[2]] /\ Serves(e[1], e[2])'}
    /\ echoed' = (echoed \/ (changes' = 0 /\ \E o \in offers : Writers[o[2]] # n))

Everything(n, p) == {p} \X held[n]

-----------------------------------------------------------------------------
(* The sender: rules 1 and 3. *)

Write(x) ==
    LET n == Writers[x]
    IN  /\ x \notin held[n] /\ held' = [held EXCEPT ![n] = @ \cup {x}]
        /\ UNCHANGED <<links, contact, net, changes>>
        /\ Offer(n, Served(n) \X {x})

CompanyFrame(n, p, peers) ==
    [kind |-> "company", from |-> n, to |-> p, serial |-> contact[n][p].sent + 1, peers |-> peers]

Listable(n, p) == Served(n) \ {p}

Tell(f) ==
    /\ f.serial > contact[f.from][f.to].sent
    /\ f.peers \subseteq Listable(f.from, f.to) \/ Bug = "list_laggards"
    /\ contact' = [contact EXCEPT ![f.from][f.to].told = f.peers, ![f.from][f.to].sent = f.serial]
    /\ Emit(f) /\ UNCHANGED <<held, links, queue, changes, echoed>>

(* A node may add q at any time, or never. A peer that writes every fact has no use for that. *)
MayList(n, p, q) == contact[n][p].open /\ q \in Listable(n, p) \ contact[n][p].told /\ \E x \in Fact : Writers[x] # p

Untrue(n, p) ==
    {q \in contact[n][p].told \ Listable(n, p) : Bug = "list_laggards" => ~contact[n][q].open}

MustUnlist(n, p) ==
    /\ Untrue(n, p) # {}
    /\ \/ contact[n][p].passed /\ Bug # "unlist_late"
       \/ \E x \in Fact : <<n, p, x>> \in queue

Pass(n, p, x) ==
    /\ <<n, p, x>> \in queue /\ ~MustUnlist(n, p)
    /\ queue' = queue \ {<<n, p, x>>} /\ contact' = [contact EXCEPT ![n][p].passed = TRUE]
    /\ Emit([kind |-> "fact", from |-> n, to |-> p, fact |-> x])
    /\ UNCHANGED <<held, links, changes, echoed>>

-----------------------------------------------------------------------------
(* The receiver: rules 2, 4 and 5. *)

Hears(f, kind) == f.kind = kind /\ contact[f.to][f.from].open /\ net' = net \ {f} /\ UNCHANGED <<links, changes>>

LeftTo(n, p, x) == IF x \in held[n] \/ Bug = "never_leave" THEN {} ELSE Served(n) \cap contact[n][p].company

Get(f) ==
    LET n == f.to
        theirs == LeftTo(n, f.from, f.fact)
    IN  /\ Hears(f, "fact") /\ held' = [held EXCEPT ![n] = @ \cup {f.fact}]
        /\ contact' = [contact EXCEPT ![n][f.from].left = @ \cup (theirs \X {f.fact})]
        /\ Offer(n, ((Served(n) \ {f.from}) \ theirs) \X ({f.fact} \ held[n]))

(* What the record c has left to its peer, for nodes that are not among `peers`. *)
Orphans(c, peers) == {o \in c.left : o[1] \notin peers}
WithCompany(c, peers) == [c EXCEPT !.company = peers, !.left = @ \ Orphans(c, peers)]

HearCompany(f) ==
    LET c == contact[f.to][f.from]
    IN  /\ Hears(f, "company") /\ UNCHANGED held
        /\ IF f.serial > c.heard \/ Bug = "ignore_serial"
           THEN /\ contact' = [contact EXCEPT ![f.to][f.from] = [WithCompany(c, f.peers) EXCEPT !.heard = f.serial]]
                /\ Offer(f.to, IF Bug = "no_takeover_on_drop" THEN {} ELSE Orphans(c, f.peers))
           ELSE UNCHANGED <<contact, queue, echoed>>

(* The peer has forgotten the contact, and with it whom it listed. *)
HearNonce(f) ==
    LET c == contact[f.to][f.from]
        peers == IF Bug = "nonce_keeps_company" THEN c.company ELSE {}
        heard == IF Bug = "nonce_resets_serial" THEN 0 ELSE c.heard
    IN  /\ Hears(f, "nonce") /\ contact[f.from][f.to].open /\ UNCHANGED held
        /\ contact' = [contact EXCEPT ![f.to][f.from] = [WithCompany(c, peers) EXCEPT !.heard = heard]]
        /\ Offer(f.to, Orphans(c, peers) \cup Everything(f.to, f.from))

End(n, p) ==
    /\ contact[n][p].open /\ ~Live(n, p)
    /\ contact' = [contact EXCEPT ![n][p] = Closed] /\ UNCHANGED <<held, links, net, changes>>
    /\ Offer(n, IF Bug = "no_takeover_on_end" THEN {} ELSE contact[n][p].left)

Begin(n, p) ==
    /\ ~contact[n][p].open /\ Live(n, p)
    /\ contact' = [contact EXCEPT ![n][p].open = TRUE] /\ UNCHANGED <<held, links, net, changes>>
    /\ Offer(n, Everything(n, p))

-----------------------------------------------------------------------------
(* The world. *)

Change(n, p) == changes < Len(Flaky) /\ {n, p} \in Flaky[changes + 1] /\ changes' = changes + 1

Cut(n, p) ==
    /\ "cut" \in Faults /\ Change(n, p) /\ Live(n, p) /\ links' = links \ {{n, p}}
    /\ net' = {f \in net : {f.from, f.to} # {n, p}} /\ UNCHANGED <<held, contact, queue, echoed>>

(* If p never noticed the cut, its contact goes on, and it will hear a new nonce. *)
(* A cut that neither end notices is only a delay.                                *)
Join(n, p) ==
    /\ "join" \in Faults /\ Change(n, p) /\ ~Live(n, p) /\ ~contact[n][p].open
    /\ links' = links \cup {{n, p}}
    /\ net' = IF contact[p][n].open THEN net \cup {[kind |-> "nonce", from |-> n, to |-> p]} ELSE net
    /\ UNCHANGED <<held, contact, queue, echoed>>

(* On catching up, n offers what it had skipped. *)
Lag(n, p, behind) ==
    /\ "lag" \in Faults /\ Change(n, p) /\ contact[n][p].open /\ contact[n][p].behind # behind
    /\ contact' = [contact EXCEPT ![n][p].behind = behind] /\ UNCHANGED <<held, links, net>>
    /\ Offer(n, IF Bug = "relist_too_soon" THEN {} ELSE Everything(n, p))

(* A Digest starts a round, or n has come to doubt a peer. Nothing may depend on this. *)
OfferAgain(n, p, facts) ==
    /\ "round" \in Faults /\ Change(n, p) /\ Serves(n, p) /\ facts \subseteq held[n]
    /\ UNCHANGED <<held, links, contact, net>> /\ Offer(n, {p} \X facts)

-----------------------------------------------------------------------------
Others(n, p) == {q \in Node \ {p} : Live(n, q)}

Init ==
    /\ links = Start
    /\ contact = [n \in Node |-> [p \in Node |->
        IF Live(n, p) THEN [Closed EXCEPT !.open = TRUE, !.told = Others(n, p), !.company = Others(p, n)] ELSE Closed]]
    /\ held = [n \in Node |-> {}]
    /\ queue = {} /\ net = {} /\ changes = 0 /\ echoed = FALSE /\ last = <<"Init">>

Move ==
    \/ \E x \in Fact : Write(x) /\ Log(<<"WriteFact", Writers[x], x>>)
    \/ \E e \in queue : Pass(e[1], e[2], e[3]) /\ Log(<<"Push">> \o e)
    \/ \E f \in net :
        \/ Get(f) /\ Log(<<"GetFact", f, LeftTo(f.to, f.from, f.fact)>>)
        \/ HearCompany(f) /\ Log(<<"HearCompany", f>>)
        \/ HearNonce(f) /\ Log(<<"HearNonce", f>>)
    \/ \E n \in Node : \E p \in Node \ {n} :
        LET true == contact[n][p].told \ Untrue(n, p)
        IN  \/ \E q \in Node : MayList(n, p, q) /\ Tell(CompanyFrame(n, p, true \cup {q})) /\ Log(<<"List", n, p, q>>)
            \/ MustUnlist(n, p) /\ Tell(CompanyFrame(n, p, true)) /\ Log(<<"Unlist", n, p, Untrue(n, p)>>)
            \/ Begin(n, p) /\ Log(<<"Begin", n, p>>)
            \/ End(n, p) /\ Log(<<"Part", n, p>>)
            \/ Cut(n, p) /\ Log(<<"Cut", n, p>>)
            \/ Join(n, p) /\ Log(<<"Join", n, p>>)
            \/ Lag(n, p, TRUE) /\ Log(<<"FallBehind", n, p>>)
            \/ Lag(n, p, FALSE) /\ Log(<<"CatchUp", n, p>>)
            \/ held[n] \ held[p] # {} /\ OfferAgain(n, p, held[n]) /\ Log(<<"OfferAgain", n, p>>)

(* A run ends once everyone has everything. *)
Next == (\E n \in Node : held[n] # Fact) /\ Move

Spec == Init /\ [][Next]_<<vars, last>>

-----------------------------------------------------------------------------
(* Nothing more has to happen. No step can be repeated without a change,   *)
(* so every run gets here, and the claim below needs no fairness.          *)
Settled ==
    /\ net = {} /\ queue = {}
    /\ \A n \in Node : \A p \in Node \ {n} : contact[n][p].open = Live(n, p) /\ ~MustUnlist(n, p)

(* Hop by hop, this takes a fact to every node that is connected to a holder. *)
ReachesEveryone == Settled => \A n \in Node : \A p \in Served(n) : held[n] \subseteq held[p]

FullMesh == \A n \in Node : \A p \in Node \ {n} : Live(n, p)

OnlyTheWriterOffers == changes = 0 /\ FullMesh => ~echoed
=============================================================================
