----------------------------- MODULE Handshake -----------------------------
(* The named and the anonymous handshake of docs/sealed.md, between the    *)
(* honest robots a and b, over a network that belongs to the attacker.     *)
(*                                                                         *)
(* Cryptography is symbolic. A key pair goes by one name. A session's key  *)
(* is its transcript, with the pairs that were mixed in by Diffie-Hellman. *)
(* To know it takes the fleet key, and one private half of each pair.      *)
(*                                                                         *)
(* Nothing leaves the network, so every packet can be dropped, delayed or  *)
(* replayed. An outsider can do no more. The thief also has the fleet key, *)
(* and the first keys of the robot x. It can send any greeting from any    *)
(* instance, with any public key and anybody's record in it.               *)
EXTENDS Integers, FiniteSets, Sequences, Journal

CONSTANTS
    Attacker,  \* "outsider" or "thief"
    Calls,     \* how many handshakes each robot may begin
    Accepts,   \* how many it may accept
    News,      \* what each may hear: of "End", "Removal" and "Robot", which gives the name x new keys
    Later,     \* after a pause of over 75 s, the attacker "stays" or "leaves"; with "" there is none
    Bug

VARIABLES
    net,      \* every packet that a or b has sent
    runs,     \* their ends of handshakes and sessions
    heard,    \* the news that each has had
    seen,     \* the Opens that each remembers
    flooded,  \* the robots that were sent the highest stamps there are, from the other's instance
    now       \* 0 before the pause, and 1 after it

vars == <<net, runs, heard, seen, flooded, now>>
View == vars

Robot == {"a", "b"}
Other(r) == IF r = "a" THEN "b" ELSE "a"
None == "none"
Present == now = 0 \/ Later = "stays"
Inside == Attacker = "thief" /\ Present

-----------------------------------------------------------------------------
(* Records. The thief can copy any, and can make one that the authority has not signed. *)
RecordOf(name) == [name |-> name, link |-> name, signed |-> TRUE]
Homemade(name) == [name |-> name, link |-> "x", signed |-> FALSE]
NoRecord == [name |-> None, link |-> None, signed |-> FALSE]
Named(side) == side.record # NoRecord

Ended(news) == news \cap {"End", "Removal"} # {}
Ousted(news) == IF Bug = "refuse_only_absent" THEN news \ {"End"} = {"Removal"} ELSE news \ {"End"} # {}

(* A side is what one end puts into a handshake: [e, s, record]. Both may be None, as in NNpsk0. *)
Admits(news, side) ==
    IF ~Named(side) THEN ~Ended(news)
    ELSE /\ side.record.signed \/ Bug = "unsigned_record"
         /\ side.record.link = side.s \/ Bug = "any_static_key"
         /\ side.record.name = "x" => ~Ousted(news)

(* -> psk, e, s   <- e, ee, se, s, es. The prologue names the caller's instance, and so the other's. *)
Key(caller, i, r) ==
    LET ee == IF Bug = "no_ee" THEN {} ELSE {{i.e, r.e}}
        se == IF Bug = "no_se" THEN {} ELSE {{i.s, r.e}}
        es == IF Bug = "no_es" THEN {} ELSE {{i.e, r.s}}
    IN  [transcript |-> <<caller, i, r>>, mixed |-> IF Named(i) THEN ee \cup se \cup es ELSE ee]

Stolen == {"x", "its own"}
Derives(private, key) == \A pair \in key.mixed : pair \cap private # {}
Knows(key) == Inside /\ Derives(Stolen, key)

(* The sides that the thief can put together. Another's ephemeral key is as public as a record. *)
Forged ==
    LET es == {"its own"} \cup {end.own.e : end \in runs}
        records == {RecordOf(name) : name \in Robot \cup {"x"}} \cup {Homemade(name) : name \in Robot}
    IN  [e : es, s : Robot \cup {"x"}, record : records] \cup [e : es, s : {None}, record : {NoRecord}]

-----------------------------------------------------------------------------
Unknown == [e |-> None, s |-> None, record |-> NoRecord]
Mine(r, role) == {end \in runs : end.at = r /\ end.role = role}
KeyOf(end) == IF end.role = "caller" THEN Key(end.at, end.own, end.peer) ELSE Key(Other(end.at), end.peer, end.own)

Fresh(r, role, named) ==
    LET e == r \o "'s key " \o ToString(Cardinality(Mine(r, role)) + 1) \o " as " \o role
    IN  IF named THEN [e |-> e, s |-> r, record |-> RecordOf(r)] ELSE [Unknown EXCEPT !.e = e]

(* A stamp goes by when it was made. Only the thief can send an Answer without the bit for "has keys". *)
Greeting(kind, to, echo, side) == [kind |-> kind, to |-> to, stamp |-> now, echo |-> echo, side |-> side]
Sent(kind, to) == {p \in net : p.kind = kind /\ p.to = to}
Arriving(kind, r) ==
    IF Bug = "stamps_order" /\ r \in flooded THEN {} ELSE {p \in Sent(kind, r) : Present \/ p.stamp = now}
IsFresh(p) == p.echo = now \/ Bug = "ignore_echo"

(* The thief needs no Knock or Answer of theirs: it can knock, and can answer any Knock. *)
Knock(r) ==
    /\ ~Inside /\ Calls[r] > 0 /\ net' = net \cup {Greeting("Knock", Other(r), 0, Unknown)}
    /\ UNCHANGED <<runs, heard, seen, flooded, now>>

Answer(r) ==
    /\ \E p \in Arriving("Knock", r) : net' = net \cup {Greeting("Answer", Other(r), p.stamp, Unknown)}
    /\ UNCHANGED <<runs, heard, seen, flooded, now>>

Open(r, named) ==
    /\ Inside \/ (named /\ \E p \in Arriving("Answer", r) : IsFresh(p))
    /\ Cardinality(Mine(r, "caller")) < Calls[r]
    /\ named \/ ~Ended(heard[r]) \/ Bug = "follow_stripped_bit"
    /\ LET own == Fresh(r, "caller", named)
       IN  /\ runs' = runs \cup {[at |-> r, role |-> "caller", own |-> own, peer |-> Unknown, state |-> "begun"]}
           /\ net' = net \cup {Greeting("Open", Other(r), now, own)}
    /\ UNCHANGED <<heard, seen, flooded, now>>

(* Noise's first message is sealed under the fleet key alone, so it proves no more than that. *)
Opens(r) ==
    IF Inside THEN Forged
    ELSE {p.side : p \in {q \in Arriving("Open", r) : IsFresh(q) /\ q.side \notin seen[r]}}

Accept(r, peer) ==
    /\ Cardinality(Mine(r, "called")) < Accepts[r] /\ Admits(heard[r], peer)
    /\ Bug = "shun_the_unaware" => heard[r] = heard[Other(r)]
    /\ LET end == [at |-> r, role |-> "called", own |-> Fresh(r, "called", Named(peer)), peer |-> peer,
                   state |-> IF Bug = "live_on_open" THEN "live" ELSE "begun"]
       IN  /\ runs' = runs \cup {end}
           /\ net' = net \cup {Greeting("Accept", Other(r), now, end.own) @@ [key |-> KeyOf(end)]}
    /\ seen' = IF Inside \/ Bug = "forget_greetings" THEN seen ELSE [seen EXCEPT ![r] = @ \cup {peer}]
    /\ UNCHANGED <<heard, flooded, now>>

(* The Accept has to be sealed under the key that the caller works out from it. *)
Finish(end, peer) ==
    LET live == [end EXCEPT !.peer = peer, !.state = "live"]
    IN  /\ Named(peer) = Named(end.own)
        /\ Admits(heard[end.at], peer) \/ (~Named(peer) /\ Bug = "follow_stripped_bit")
        /\ Knows(KeyOf(live)) \/ \E p \in Arriving("Accept", end.at) : p.key = KeyOf(live)
        /\ runs' = (runs \ {end}) \cup {live}
        /\ net' = net \cup {[kind |-> "Record", to |-> Other(end.at), key |-> KeyOf(live)]}
        /\ UNCHANGED <<heard, seen, flooded, now>>

Confirm(end) ==
    /\ Knows(KeyOf(end)) \/ \E p \in Sent("Record", end.at) : p.key = KeyOf(end)
    /\ runs' = (runs \ {end}) \cup {[end EXCEPT !.state = "live"]}
    /\ UNCHANGED <<net, heard, seen, flooded, now>>

(* It ends what it would no longer begin, whether that is live or still waits for its first record. *)
Hear(r, news) ==
    LET spared(end) == \/ end.at # r \/ end.peer = Unknown \/ Admits(heard'[r], end.peer)
                       \/ Bug = "sessions_outlive_news" /\ end.state = "live"
                       \/ Bug = "handshakes_outlive_news" /\ end.state = "begun"
    IN  /\ heard' = [heard EXCEPT ![r] = @ \cup {news}]
        /\ runs' = {IF spared(end) THEN end ELSE [end EXCEPT !.state = "ended"] : end \in runs}
        /\ UNCHANGED <<net, seen, flooded, now>>

(* Under the rule for robots without keys, this would make every true greeting look replayed. *)
Flood(r) == Inside /\ Later = "leaves" /\ flooded' = flooded \cup {r} /\ UNCHANGED <<net, runs, heard, seen, now>>

(* Handshakes are given up, and old greetings forgotten. If the attacker leaves, a and b begin afresh. *)
Pause ==
    /\ Later # "" /\ now = 0 /\ now' = 1 /\ seen' = [r \in Robot |-> {}]
    /\ IF Later = "leaves" THEN net' = {} /\ runs' = {}
       ELSE net' = net /\ runs' = {IF end.state = "begun" THEN [end EXCEPT !.state = "ended"] ELSE end : end \in runs}
    /\ UNCHANGED <<heard, flooded>>

Init ==
    /\ net = {} /\ runs = {} /\ heard = [r \in Robot |-> {}] /\ seen = [r \in Robot |-> {}]
    /\ flooded = {} /\ now = 0 /\ last = <<"Init">>

Begun(r, role) == {end \in Mine(r, role) : end.state = "begun"}
Replies(r) == IF Inside THEN Forged ELSE {p.side : p \in Arriving("Accept", r)}

Shake == \E r \in Robot :
    \/ Knock(r) /\ Log(<<"Knock", r>>)
    \/ Answer(r) /\ Log(<<"AnswerKnock", r>>)
    \/ \E named \in BOOLEAN : Open(r, named) /\ Log(<<"Open", r, named>>)
    \/ Cardinality(Mine(r, "called")) < Accepts[r] /\ \E peer \in Opens(r) : Accept(r, peer) /\ Log(<<"Accept", r, peer>>)
    \/ \E end \in Begun(r, "caller") : \E peer \in Replies(r) : Finish(end, peer) /\ Log(<<"Finish", r, peer>>)
    \/ \E end \in Begun(r, "called") : Confirm(end) /\ Log(<<"Confirm", r, end.peer>>)

Next ==
    \/ Shake
    \/ \E r \in Robot : \E news \in News[r] \ heard[r] : Hear(r, news) /\ Log(<<"HearNews", r, news>>)
    \/ \E r \in Robot : Flood(r) /\ Log(<<"Flood", r>>)
    \/ Pause /\ Log(<<"Pause">>)

Spec == Init /\ [][Next]_<<vars, last>> /\ WF_vars(Shake)

-----------------------------------------------------------------------------
Live == {end \in runs : end.state = "live"}
WithHonest == {end \in Live : end.peer.record.name \in Robot}

(* The robot that it names has the other end of this very handshake, and names it in turn. *)
PeerIsWhoItSays ==
    \A end \in WithHonest : \E far \in runs :
        /\ far.at = end.peer.record.name /\ far.role # end.role
        /\ KeyOf(far) = KeyOf(end) /\ far.peer.record.name = end.at

(* Even to a thief that has recorded it all, and later steals both robots. *)
KeysStaySecret == \A end \in WithHonest : ~Derives(Stolen \cup Robot, KeyOf(end))

RemovedHasNoSession == \A end \in Live : heard[end.at] \ {"End"} # {} => end.peer.record.name # "x"

NoAnonymousAfterEnd == \A end \in Live : Ended(heard[end.at]) => Named(end.peer)

(* An outsider cannot make one Open cost two key exchanges, let alone begin two sessions. *)
ReplayBeginsNothing ==
    Attacker = "outsider" => \A r \in Robot : \A one, two \in Mine(r, "called") : one.peer = two.peer => one = two

(* Once the attacker has left, a and b have a named session, whatever each has heard. *)
HonestRobotsMeet == <>[](~Present => \A r \in Robot : \E end \in WithHonest : end.at = r)
=============================================================================
