# A model-labelled sample for the patterns of `redact`. Every value is made up, or is a published test number.
#
# `usual` has values as APIs and people mostly write them, and `unusual` has other forms, many of which are missed.
# `lookalikes` have no such value. «» marks the value. ¦ is left out when the sample is read; it keeps secret scanners
# from taking a made-up token for a real one.
email:
  usual:
    - «ada@example.com»
    - Write to «grace.hopper@navy.example.org», please.
    - "From: Alan <«a.turing+work@mail.example.co.uk»>"
    - mailto:«info@example.com»?subject=Hi
    - /people?mail=«ada%40example.com»&page=2
    - «O'Neil@Example.COM»
    - owner='«ops_team-2@example.io»'
    - «jürgen@müller.example»
    - 请联系«li.wei@example.cn»谢谢
    - «12345@sms.example.net».
    - id,mail,7,«x@example.dev»,true
    - «иван@пример.рф»
  unusual:
    - «ada at example dot com»
    - «ada[at]example.com»
    - «ada&#64;example.com»
    - «ada @ example.com»
    - '«"ada lovelace"@example.com»'
    - «root@localhost»
    - «ada@[192.0.2.1]»
    - «李伟@example.cn»
    - «YWRhQGV4YW1wbGUuY29t»
    - next=%2Fp%3Fm%3D«ada%2540example.com»
  lookalikes:
    - meet @ noon
    - "@ada thanks for the review"
    - lodash@4.17.21
    - "@types/node@latest"
    - actions/checkout@v4
    - nginx@sha256:9f86d081884c7d659a2feaa0c55ad015
    - 3 crates @4.50 each
    - "@odata.nextLink"
    - https://social.example/@ada.lovelace
    - logo@2x.png
    - git@git.example.com:acme/shop.git
    - getty@tty1.service
card:
  usual:
    - «4111111111111111»
    - Paid with «4242 4242 4242 4242» on Monday.
    - «5555-5555-5555-4444»
    - amex «3782 822463 10005»
    - «378282246310005»
    - card=«6011111111111117»&cvc=123
    - «2223003122003222»
    - «3566 0020 2036 0505»
    - «4012 8888 8888 1881» 12/29
    - «30569309025904»
    - «6200000000000005»
    - pan=«4111+1111+1111+1111»
  unusual:
    - «4111.1111.1111.1111»
    - "«4111 1111\n1111 1111»"
    - «4111  1111  1111  1111»
    - «4 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1»
    - «４１１１１１１１１１１１１１１１»
    - mistyped «4111 1111 1111 1112»
    - «4111 11** **** 1111»
    - «41111111111111111229»
    - card«4111111111111111»exp
    - «4222222222222»
  lookalikes:
    - "1798761600000"
    - "1798761600000000"
    - "20270104221405"
    - order 4000123412341235
    - "0.4111111111111111"
    - 550e8400-e29b-41d4-a716-446655440000
    - +49 30 1234 5678 901
    - ISBN 978-3-16-148410-0
    - EAN 4006381333931
    - IMEI 490154203237518
    - ticket 5000000000000009
    - tweet 1456789012345678901
iban:
  usual:
    - «DE89370400440532013000»
    - Pay to «GB82 WEST 1234 5698 7654 32» by Friday.
    - IBAN:«FR1420041010050500013M02606»
    - «NL91 ABNA 0417 1643 00» BIC ABNANL2A
    - «ES9121000418450200051332»
    - «CH93 0076 2011 6238 5295 7»
    - «BE68539007547034»,EUR
    - «NO9386011117947»
    - «IT60X0542811101000000123456»
    - «MT84MALT011000012345MTLCAST001S»
    - iban=«AT61%201904%203002%203457%203201»
    - «PL61109010140000071219812874»
  unusual:
    - «de89 3704 0044 0532 0130 00»
    - «DE89-3704-0044-0532-0130-00»
    - «DE89.3704.0044.0532.0130.00»
    - «DE 89 3704 0044 0532 0130 00»
    - IBAN«DE89370400440532013000»
    - "«DE89 3704 0044\n0532 0130 00»"
    - mistyped «DE89370400440532013001»
    - «DE89 **** **** **** **30 00»
    - account «0532013000, bank code 37040044»
    - «DE89370400440532013000»COBADEFF
  lookalikes:
    - VAT DE123456789
    - ISIN DE0007164600
    - parcel RR123456785DE
    - be12f3a09c4d77e1
    - de41c0ffee0123456789ab34cd56ef7801234567
    - flight BA2490 leaves at 10 from gate 22
    - RF18 5390 0754 7034
    - LEI 529900T8BM49AURSDO55
    - creditor DE98ZZZ09999999999
    - VIN WVWZZZ1JZ3W386752
    - postcode SE10 9NF, United Kingdom
    - part NO12 3456 7890 123
us_ssn:
  usual:
    - «078-05-1120»
    - "SSN: «219-09-9999»."
    - «123-45-6789»
    - («321 54 9876»)
    - ssn=«078-05-1120»&name=x
    - Doe,Jane,«219-09-9999»,1970
    - ITIN «912-70-1234»
    - SSN«123-45-6789»
    - /people/«078%2D05%2D1120»
    - "ssn\t«001-01-0001»"
    - <ssn>«219-09-9999»</ssn>
    - "SSN: «078051120»"
  unusual:
    - «078.05.1120»
    - «078–05–1120»
    - «078 - 05 - 1120»
    - «078-05 1120»
    - «07805-1120»
    - «XXX-XX-1120»
    - ends in «1120»
    - «zero seven eight, zero five, one one two zero»
    - q=«078+05+1120»
    - «078/05/1120»
  lookalikes:
    - 202-555-0143
    - "2027-01-04"
    - ZIP 20500-0003
    - EIN 12-3456789
    - 000-12-3456
    - 123-00-4567
    - "123456789"
    - 1234-56-7890
    - 123-45-67890
    - part 410-22-7781
    - "sizes: 120 80 2000"
    - ISBN 0-306-40615-2
secret:
  usual:
    - "«-----BEGIN ¦PRIVATE KEY-----\nTWFkZSB1cCwgbm90IGEga2V5\n-----END PRIVATE KEY-----»\n"
    - "key: «-----BEGIN ¦OPENSSH PRIVATE KEY-----\nTWFkZSB1cA==\n-----END OPENSSH PRIVATE KEY-----»"
    - Bearer «eyJ¦hbGciOiJIUzI1NiJ9.eyJzdWIiOiJ4In0.bWFkZS11cC1zaWduYXR1cmU»
    - «ghp¦_MadeUp0123456789MadeUp0123456789abcd»
    - https://x:«github¦_pat_11MADEUP00123456789_MadeUp0123456789MadeUp»@git.example.com
    - AWS_ACCESS_KEY_ID=«AKI¦AMADEUP0123456789»
    - «xox¦b-1234567890-1234567890-MadeUpMadeUp»
    - key «sk¦_live_MadeUp0123456789MadeUp01» was used
    - «sk¦-proj-MadeUp0123456789MadeUp0123456789MadeUp»
    - ?key=«AIz¦aMadeUp0123456789-MadeUp0123456789_x»
    - «glp¦at-MadeUp0123456789abcd»
    - AWS_SECRET_ACCESS_KEY=«MadeUp0123456789/MadeUp0123456789+MadeUp»
  unusual:
    - password=«correct-horse-battery»
    - postgres://app:«s3cr3tMadeUp»@db/app
    - "Authorization: Basic «bWFkZTp1cA==»"
    - api_key «9f86d081884c7d659a2feaa0c55ad015»
    - «LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0t»
    - '{"kty":"oct","k":"«bWFkZS11cC1rZXk»"}'
    - "«-----BEGIN ¦RSA PRIVATE KEY-----\nTWFkZSB1cCBhbmQgY3V0»"
    - "«-----BEGIN ¦PGP PRIVATE KEY BLOCK-----\n\nTWFkZQ==\n-----END PGP PRIVATE KEY BLOCK-----»"
    - token%3D«ghp¦_MadeUp0123456789MadeUp0123456789abcd»
    - https://hooks.example.com/services/«T000/B000/MadeUp0123456789»
  lookalikes:
    - "-----BEGIN CERTIFICATE-----\nTWFkZSB1cA==\n-----END CERTIFICATE-----"
    - "-----BEGIN PUBLIC KEY-----\nTWFkZSB1cA==\n-----END PUBLIC KEY-----"
    - cursor=eyJpZCI6MTIzLCJwYWdlIjoyfQ
    - task-management-and-planning-for-large-teams-2027
    - sk-learn-is-a-library-for-machine-learning
    - npm_config_registry_timeout_in_milliseconds
    - tokens begin with ghp_ or gho_
    - pk¦_live_MadeUp0123456789MadeUp01
    - ASIA-PACIFIC
    - 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b
    - region ASI¦APACIFICSOUTHEAST1
    - A key file begins with -----BEGIN ¦PRIVATE KEY----- on its own line.
