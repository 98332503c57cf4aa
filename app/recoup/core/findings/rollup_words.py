"""The word classes that the roll-up signs are written in. A name in capitals is another class or a shape."""

_NUMBERS = {
    "SMALL": "FEW two three four five six",
    "BIG": """LOTS seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen
        nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred hundreds dozen dozens""",
    "COUNT": "SMALL BIG",
    "MANY": """COUNT several multiple multi mult many numerous various both few couple pair series handful
        misc assorted sundry""",
    "ORDINAL": "second third fourth another additional",
    "ANY_NUMBER": "COUNT NUMBER YEAR ID one",
    "REF": "ID LOTS FEW YEAR NUMBER",
    "QTY": "qty quantity count",
    "MEASURE": """mm cm m um microns km kms mi mls miles mph kph v volts a amps ma ohm ohms k bar psi kpa nm n
        kn c f deg degrees rpm hz ml l g kg % percent s sec secs seconds min mins minutes h hr hrs hours days
        weeks months years times cycles starts attempts""",
}

# What one claim has only one of.
_WHOLES = {
    "CLAIM": "claim clm ro r.o r/o wo w/o wc job invoice inv ticket case vin order",
    "CLAIMS": "claims clms ros ro's r.os r.o's r/os r/o's w/os wos wo's vins vin's invoices tickets jobcards",
    "PAPERS": "orders cards sheets lines records files",
    "VEHICLES": """vehicles vehs cars autos automobiles vans trucks lorries minibuses coaches cabs taxis
        pickups suvs tractors trailers sedans cruisers hatchbacks hgvs evs bikes motorcycles ambulances""",
    "IF_COUNTED": "veh chassis buses machines assemblies assys",  # alone, these say nothing,
    "PEOPLE": """dealers dlrs dealerships retailers workshops garages depots branches customers custs owners
        operators fleets markets countries""",
    "JOBS": """returns rtns repairs jobs replacements exchanges swaps changeouts comebacks cases incidents
        submissions""",
    "UNITS": "units",
    "WHOLES": "CLAIMS VEHICLES PEOPLE JOBS UNITS IF_COUNTED",
    "WHOLE": "claim clm ro vin vehicle veh car van truck bus customer cust dealer dlr owner return invoice",
    "ONE_A_VEHICLE": """pumps compressors alternators starters radiators turbos turbochargers gearboxes
        transmissions engines condensers evaporators ecus ecms pcms bcms tcms racks thermostats blowers
        clusters intercoolers coolers batteries converters inverters chargers flywheels tanks manifolds
        housings columns heaters""",
    "FEW_A_VEHICLE": """injectors sensors modules motors actuators calipers regulators dampers shocks struts
        headlamps lamps mirrors latches switches harnesses hubs driveshafts tensioners cameras mounts""",
    "COMPONENTS": "ONE_A_VEHICLE FEW_A_VEHICLE",
    "ITEMS": "parts pcs pieces items cores samples specimens examples failures occurrences instances",
    "THINGS": "PLURAL COMPONENTS ITEMS UNITS",
    "FAILURES": "WHOLES failures fails",
    "BATCH": """batch lot shipment consignment pallet stillage delivery crate carton cage tote bundle
        population""",
    "ROW": "line row entry item submission posting booking debit journal",
}

_MONEY_AND_TIME = {
    "MONEY": """cost costs charge charges amount amounts spend value figure payment payments payouts billing
        recovery outlay expense expenses expenditure exposure liability chargeback chargebacks
        reimbursements""",
    "MONTH": """jan january feb february mar march apr april may jun june jul july aug august sep sept
        september oct october nov november dec december""",
    "PERIOD": """MONTH q1 q2 q3 q4 h1 h2 fy fy23 fy24 fy25 fy26 fy27 fy28 fy29 ytd mtd qtd period quarter qtr
        month mth week year quarterly monthly weekly annual yearly quarters month's quarter's year's week's
        period's""",
    # Words of the ledger, which a teardown of one part has no use for.
    "LEDGER": """subtotal accrual accruals accrued lumped lumpsum unrecovered unbilled unclaimed backlog ytd
        mtd qtd reconciliation pooled amalgamated summarised summarized consolidated aggregated batched
        totalled totaled summed owed owing""",
    "SCHEME": "programme program campaign recall account region network parc",
    "BALANCE": "balance bal",
    "TOTAL": "total totals ttl tot sum",
    "ADDED_UP": """aggregate aggregated aggregation consolidated consolidation cumulative pooled summed
        accumulated amalgamated combined merged totalled totaled bundled grouped batched collated collective
        composite netted summarised summarized averaged""",
}

_VERBS = {
    "BILLED": """claimed billed charged invoiced booked paid submitted debited posted recharged reimbursed
        claiming billing""",
    "RETURNED": "returned rtnd retd received recd rcvd exchanged",
    "REPLACED": "replaced changed swapped renewed repl",
    "EXAMINED": """sampled inspected examined analysed analyzed opened stripped torn sectioned tested checked
        audited evaluated dismantled""",
    "ASSUMED": "assumed presumed deemed inferred treated taken considered attributed accepted coded",
    "APPLIED": """applied applies apply extended extends carried read projected assumed presumed copied scaled
        generalised generalized adopted assigned attributed""",
    "COVERS": """covers covering represents representing comprises comprising includes including incl combines
        consolidates aggregates groups bundles spans encompasses""",
    "COMPARED": "compared comparison against vs versus unlike tried benchmarked",
    # What may happen several times to one part.
    "EVENT": """tested retested test retest cycled stalled stalls tripped logged reset out repeated reproduced
        tried ran run checked measured flashed reflashed occurred restarted failed magnification mag at""",
    # What a technician does to one vehicle, perhaps several times.
    "TRIED": """attempted cycled operated started drove driven bled verified duplicated programmed cleared
        scanned flushed""",
    "WORKED": """verify verified verifying verifies confirm confirmed validate validated check checked recheck
        rechecked qc complete completed completing completion finish finished perform performed performing
        make made making did approve approved authorize authorized authorise authorised ok okayed declined
        need needs needed necessary require requires required recommend recommended proceed proceeded sublet
        post during before following attempted ensure wire wiring harness circuit""",
    "DONE": """carried complete completed made done performed finished authorised authorized approved verified
        confirmed successful ok good needed required necessary fixed resolved corrected""",
}

_SMALL_WORDS = {
    # What may stand between a count and its noun. Anything else, as in "4 bolts on vehicles", breaks it.
    "SORT": """x off odd no nr . + - ( ) of the these those such separate sep different diff distinct
        individual further more other additional similar identical like related sister warranty wty dealer dlr
        customer cust field fleet failed faulty defective affected returned paid replaced rental delivery
        police leaking seized cracked noisy dead unrelated prior earlier""",
    "SAME": "same identical alike likewise similar common",
    "BACKGROUND": "other these those similar previous prior earlier later most some such sister known",
    "UNSEEN": "untested unopened unexamined uninspected unreturned unsampled unanalysed unanalyzed",
    "REST": "rest remainder remaining others balance",
    "DETERMINER": "the a an this that these those its our all",
    "AND": ", ; / & + and plus",
    "TO": "- ~ .. ... to thru through till until",
    "STOP": "END , ; . ) - (",
    "IS": ": = - ( is was of",
    "NO": "# no nos number numbers ref refs id ids . :",
    "DENIAL": "no not without never nor isn't",
    "CLAIMANT": """customer cust cst guest client c/s driver owner dealer dlr tech technician advisor supplier
        vendor operator he she who""",
    "SYMPTOM": """fault noise leak symptom lamp light concern problem issue condition complaint code dtc cel
        mil message warning vibration shudder misfire smell rattle squeak power pressure""",
    # What one vehicle has, after a possessive that has lost its apostrophe: "the vehicles radio".
    "BELONGING": """report diagnosis own history battery harness wiring housing engine transmission radio
        screen a/c ac hvac front rear left right driver drivers passenger check undercarriage underbody brakes
        steering oil coolant fuel software computer ecm pcm bcm system scan concern concerns complaint""",
    "HELP_DESK": "desk helpdesk tac tas star techline hotline pqc spac support assistance",
    "OTHER_REF": """part parts p/n pn serial serials s/n sn lot lots batch code codes dtc dtcs drawing dwg
        bulletin tsb spec odo odometer mileage version software sw cal calibration between""",
    # These too are followed by long numbers that are not claims, but may as well be followed by a count.
    "NUMBERED": """OTHER_REF faults fc tsbs bulletins recall recalls campaigns doc document op ops opcode lop
        miles phone ph tel cell call called auth approval flashed reflashed updated superseded drove pcm
        ecm""",
}

WORD_CLASSES = _NUMBERS | _WHOLES | _MONEY_AND_TIME | _VERBS | _SMALL_WORDS
