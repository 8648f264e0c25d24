------------------------------- MODULE Reports -------------------------------
(* How robots exchange reports, by the five rules of docs/monitoring.md.   *)
(*                                                                         *)
(* No rule relates two members' reports, so only those of "a" are here.    *)
(* Each robot remembers what each peer holds, and sends a report once. A   *)
(* direction of a link has one Word under way, and its sender finds out    *)
(* when that may have been lost (rule 5). Every report is believed.        *)
EXTENDS Integers, Journal

CONSTANTS
    Node,
    Links,   \* the pairs that are in contact at the start
    Faults,  \* which of "report", "loss", "link", "restart", "wipe" and "liberty" can happen
    Budget,  \* how many of them do
    Bug

VARIABLES
    report,  \* the serial that each robot holds of "a", or 0
    mind,    \* mind[n][p] is what n remembers of p
    air,     \* air[n][p] is the Word under way from n to p
    links,
    spent

vars == <<report, mind, air, links, spent>>
View == vars

Max(x, y) == IF x > y THEN x ELSE y
Meets(n, p) == n # p /\ {n, p} \in links
NoLine == -1
Silence == [list |-> FALSE, ask |-> FALSE, line |-> NoLine, stand |-> 0, report |-> 0]

Known(serial) == [
    listed |-> TRUE,    \* I have had its list
    holds |-> serial,
    stand |-> 0,        \* the last that it said, if any, or 3 while I await its answer
    told |-> FALSE,     \* I have told it 2
    asked |-> FALSE,    \* it awaits my stand
    list |-> FALSE,     \* I owe it my list
    ask |-> FALSE,      \* I am to ask for its list
    awaits |-> FALSE]   \* I have asked for it

Afresh == [Known(0) EXCEPT !.listed = FALSE, !.list = TRUE, !.ask = TRUE]

-----------------------------------------------------------------------------
(* With `query`, n asks before it passes a report on (rule 3).             *)
WordFor(n, p, query) ==
    LET m == mind[n][p]
        lacks == report[n] > m.holds /\ (n = "a" \/ (m.listed /\ m.stand \in {0, 1}))
                 /\ ~(Bug = "never_send_back" /\ p = "a")
        stand == IF m.asked THEN (IF Meets(n, "a") THEN 2 ELSE 1)
                 ELSE IF m.list /\ p # "a" /\ Meets(n, "a") THEN 2
                 ELSE IF m.told /\ ~Meets(n, "a") /\ Bug # "never_take_back" THEN 1
                 ELSE IF query /\ lacks /\ m.stand = 0 /\ p # "a" /\ Meets(n, "a") THEN 3
                 ELSE 0
    IN [list |-> m.list, ask |-> m.ask, stand |-> stand,
        line |-> IF m.list \/ stand # 0 THEN report[n] ELSE NoLine,
        report |-> IF lacks /\ stand # 3 THEN report[n] ELSE 0]

CanSend(n, p) == Meets(n, p) /\ air[n][p] = Silence /\ WordFor(n, p, FALSE) # Silence

(* When a robot sends what is its own choice. So any Word may go that keeps to rules 3 and 4, *)
(* and is true, except that a list may leave out a report that has come since it was begun.   *)
MaySay(n, p, w) ==
    LET m == mind[n][p]
    IN  /\ w # Silence
        /\ w.line \in IF w.stand # 0 THEN {report[n]} ELSE IF w.list THEN {0, report[n]} ELSE {NoLine}
        /\ (w.ask => w.list) /\ (w.list => w.ask \/ m.list \/ m.awaits)
        /\ w.stand \in {2, 3} => p # "a" /\ Meets(n, "a")
        /\ w.report # 0 => w.report = report[n] /\ (n = "a" \/ (m.listed /\ m.stand \in {0, 1}))

Words(n) == [list : BOOLEAN, ask : BOOLEAN, line : {NoLine, 0, report[n]}, stand : 0..3, report : {0, report[n]}]

Send(n, p, w) ==
    /\ air' = [air EXCEPT ![n][p] = w]
    /\ mind' = [mind EXCEPT ![n][p] = [@ EXCEPT
        !.list = @ /\ ~w.list, !.ask = @ /\ ~w.ask /\ ~mind[n][p].listed, !.awaits = @ \/ w.ask,
        !.asked = @ /\ ~w.list /\ w.stand \notin {1, 2},
        !.holds = Max(@, w.report),
        !.stand = IF w.stand = 3 THEN 3 ELSE @,
        !.told = w.stand = 2 \/ (@ /\ w.stand # 1 /\ ~w.list)]]
    /\ UNCHANGED <<report, links>>

(* Rules 1 and 2. *)
Kept(n, serial) ==
    IF n = "a" THEN (IF serial > report[n] /\ Bug # "never_outbid" THEN serial + 1 ELSE report[n])
    ELSE IF Bug = "last_report_wins" /\ serial > 0 THEN serial
    ELSE Max(report[n], serial)

Heard(n, p, trusts) ==
    LET w == air[p][n]
        m == mind[n][p]
        forgets == w.list /\ Bug # "list_only_adds"
    IN [m EXCEPT
        !.listed = @ \/ w.list,
        !.holds = Max(Max(IF forgets /\ ~trusts THEN 0 ELSE @, w.line), w.report),
        !.stand = IF w.stand \in {1, 2} THEN w.stand ELSE IF forgets THEN 0 ELSE @,
        !.asked = @ \/ w.stand = 3,
        !.awaits = @ /\ ~w.list,
        !.list = @ \/ (w.ask /\ ~m.awaits) \/ (w.list /\ Bug = "answer_every_list")]

(* With `trusts`, it takes it that a first list has crossed the report that went with its own ask. *)
Hear(n, p, trusts) ==
    /\ trusts => n = "a" /\ mind[n][p].awaits /\ ~mind[n][p].listed /\ air[p][n].list
    /\ air[p][n] # Silence /\ air' = [air EXCEPT ![p][n] = Silence]
    /\ report' = [report EXCEPT ![n] = Kept(n, air[p][n].report)]
    /\ mind' = [mind EXCEPT ![n][p] = Heard(n, p, trusts)]
    /\ UNCHANGED links

(* Its ask was taken to cross one that had reached it before it restarted. *)
WaitsInVain(n, p) ==
    /\ Meets(n, p) /\ mind[n][p].awaits /\ Bug # "ask_once"
    /\ air[n][p] = Silence /\ air[p][n] = Silence /\ ~mind[p][n].list

AskAgain(n, p) ==
    WaitsInVain(n, p) /\ mind' = [mind EXCEPT ![n][p] = Afresh] /\ UNCHANGED <<report, air, links, spent>>

-----------------------------------------------------------------------------
Spend(fault) == fault \in Faults /\ spent < Budget /\ spent' = spent + 1

MakeReport(serial) ==
    /\ Spend("report") /\ serial > report["a"]
    /\ report' = [report EXCEPT !["a"] = serial] /\ UNCHANGED <<mind, air, links>>

(* What was lost may have been a list or a stand, so n gives its own list too (rule 4). *)
Lose(n, p) ==
    /\ Spend("loss") /\ air[n][p] # Silence /\ air' = [air EXCEPT ![n][p] = Silence]
    /\ mind' = [mind EXCEPT ![n][p] =
        CASE Bug = "trust_the_link" -> @
          [] Bug = "only_ask" -> [@ EXCEPT !.listed = FALSE, !.ask = TRUE]
          [] OTHER -> Afresh]
    /\ UNCHANGED <<report, links>>

(* A Word that is under way outlives its contact and its sender. *)
Toggle(n, p) ==
    /\ Spend("link") /\ n # p
    /\ links' = IF Meets(n, p) THEN links \ {{n, p}} ELSE links \cup {{n, p}}
    /\ UNCHANGED <<report, mind, air>>

Start(n, serial) ==
    /\ report' = [report EXCEPT ![n] = serial]
    /\ mind' = [mind EXCEPT ![n] = [p \in Node \ {n} |-> Afresh]]
    /\ UNCHANGED <<air, links>>

(* It may have saved an earlier report. The search takes the worst, which is none. *)
Forget(n, serial) == Spend("restart") /\ n # "a" /\ serial <= report[n] /\ Start(n, serial)

(* Its fleet time is lost too, so its first serial may be the lowest. *)
Wipe(serial) == Spend("wipe") /\ Start("a", serial)

TakeLiberty(n, p, w) == Spend("liberty") /\ Meets(n, p) /\ air[n][p] = Silence /\ MaySay(n, p, w) /\ Send(n, p, w)

Trust(n, p) == Spend("liberty") /\ Hear(n, p, TRUE)

-----------------------------------------------------------------------------
Init ==
    /\ report = [n \in Node |-> 2]
    /\ mind = [n \in Node |-> [p \in Node \ {n} |-> Known(2)]]
    /\ air = [n \in Node |-> [p \in Node \ {n} |-> Silence]]
    /\ links = {{pair[1], pair[2]} : pair \in Links}
    /\ spent = 0 /\ last = <<"Init">>

Next ==
    \/ \E n \in Node : \E p \in Node \ {n} :
        \/ CanSend(n, p) /\ \E w \in {WordFor(n, p, query) : query \in BOOLEAN} :
            Send(n, p, w) /\ UNCHANGED spent /\ Log(<<"SendWord", n, p, w>>)
        \/ "liberty" \in Faults /\ \E w \in Words(n) : TakeLiberty(n, p, w) /\ Log(<<"ChooseWord", n, p, w>>)
        \/ Trust(n, p) /\ Log(<<"HearWord", n, p>>)
        \/ Hear(n, p, FALSE) /\ UNCHANGED spent /\ Log(<<"HearWord", n, p>>)
        \/ AskAgain(n, p) /\ Log(<<"AskAgain", n, p>>)
        \/ Lose(n, p) /\ Log(<<"LoseWord", n, p>>)
        \/ Toggle(n, p) /\ Log(<<"ToggleLink", n, p, ~Meets(n, p)>>)
    \/ MakeReport(report["a"] + 1) /\ Log(<<"MakeReport">>)
    \/ \E n \in Node : Forget(n, 0) /\ Log(<<"ForgetReports", n>>)
    \/ Wipe(1) /\ Log(<<"Wipe", "a">>)

Spec == Init /\ [][Next]_<<vars, last>>

LiveSpec == Spec /\ WF_vars(Next)

-----------------------------------------------------------------------------
Quiet == \A n \in Node : \A p \in Node \ {n} : air[n][p] = Silence /\ ~CanSend(n, p) /\ ~WaitsInVain(n, p)

(* There are three robots, so a path has at most two hops. *)
Connected(n) == Meets(n, "a") \/ \E p \in Node : Meets(n, p) /\ Meets(p, "a")

(* n holds a report from before a wipe, and whoever could bring it to "a" has declined it. *)
Unheard(n) ==
    report[n] > report["a"] /\ \A p \in Node : Meets(n, p) => p # "a" /\ Meets(p, "a") /\ mind[n][p].stand = 2

HoldsLatestReport == Quiet => \A n \in Node : Connected(n) => report[n] = report["a"] \/ Unheard(n)

(* False: see "What reports cannot promise" in README.md. *)
AlwaysOutbid == <>[](\A n \in Node : Connected(n) => ~Unheard(n))

(* So that HoldsLatestReport is not true merely because they talk for ever. *)
WordsStop == <>[]Quiet

ReportsNeverGoBack ==
    [][\A n \in Node : report'[n] >= report[n] \/ last' \in {<<"Wipe", n>>, <<"ForgetReports", n>>}]_<<vars, last>>
=============================================================================
